apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: python
spec:
  hasSupervisor: true
  version: "3.13"
  summary: >-
    Has pandas, polars, duckdb, numpy, scipy, statsmodels, scikit-learn, xgboost, sympy, numba, networkx, matplotlib,
    seaborn, plotly, pillow, opencv, scikit-image, openpyxl, python-docx, python-pptx, reportlab, pypdf, pdfplumber,
    pytesseract, beautifulsoup4, pytest and more. plt.show() returns the figure.
  description: >-
    Runs as a script, so only what it prints is returned. Variables are globals. A matplotlib figure that is shown
    or left open is saved as figure-N.png. subprocess can run every program that bash has.
  aliases: [py, python3]
  extensions: [py]
  packages:
    - {name: beautifulsoup4, version: "4.15.0"}
    - {name: cairosvg, version: "2.9.1"}
    - {name: duckdb, version: "1.5.6"}
    - {name: fastapi, version: "0.168.5"}
    - {name: flask, version: "3.1.3"}
    - {name: fpdf2, version: "2.9.0"}
    - {name: geopandas, version: "1.2.1"}
    - {name: graphviz, version: "0.21"}
    - {name: html5lib, version: "1.1"}
    - {name: httpx, version: "0.29.0"}
    - {name: imagecodecs, version: "2026.11.11"}
    - {name: imageio, version: "2.39.0"}
    - {name: ipython, version: "9.19.1"}
    - {name: jinja2, version: "3.1.6"}
    - {name: jsonschema, version: "4.26.0"}
    - {name: lxml, version: "6.2.1"}
    - {name: markdown, version: "3.11.4"}
    - {name: matplotlib, version: "3.11.2"}
    - {name: networkx, version: "3.7"}
    - {name: nltk, version: "3.10.4"}
    - {name: numba, version: "0.68.1"}
    - {name: numpy, version: "2.5.5"}
    - {name: opencv-python-headless, version: "4.14.0.94"}
    - {name: openpyxl, version: "3.1.5"}
    - {name: pandas, version: "3.1.2"}
    - {name: pdf2image, version: "1.17.1"}
    - {name: pdfplumber, version: "0.11.11"}
    - {name: pillow, version: "13.0.0"}
    - {name: plotly, version: "6.9.0"}
    - {name: polars, version: "1.44.2"}
    - {name: psycopg2-binary, version: "2.9.13"}
    - {name: pyarrow, version: "27.0.0"}
    - {name: pydantic, version: "2.14.4"}
    - {name: pydot, version: "4.0.1"}
    - {name: pypdf, version: "6.21.4"}
    - {name: pypdf2, version: "3.0.1"}
    - {name: pytesseract, version: "0.3.13"}
    - {name: pytest, version: "9.2.0"}
    - {name: python-docx, version: "1.2.0"}
    - {name: python-pptx, version: "1.0.2"}
    - {name: pytz, version: "2026.6"}
    - {name: pyyaml, version: "6.0.5"}
    - {name: qrcode, version: "8.3.1"}
    - {name: reportlab, version: "4.5.1"}
    - {name: requests, version: "2.34.2"}
    - {name: scikit-image, version: "0.26.0"}
    - {name: scikit-learn, version: "1.10.0"}
    - {name: scipy, version: "1.18.1"}
    - {name: seaborn, version: "0.13.2"}
    - {name: shapely, version: "2.2.0"}
    - {name: soundfile, version: "0.14.0"}
    - {name: sqlalchemy, version: "2.1.10"}
    - {name: statsmodels, version: "0.15.0"}
    - {name: sympy, version: "1.14.0"}
    - {name: tabulate, version: "0.10.0"}
    - {name: textblob, version: "0.20.1"}
    - {name: tqdm, version: "4.70.2"}
    - {name: uvicorn, version: "0.58.0"}
    - {name: weasyprint, version: "70.0"}
    - {name: wordcloud, version: "1.9.6"}
    - {name: xgboost-cpu, version: "3.4.1"}
    - {name: xlrd, version: "2.0.2"}
    - {name: xlsxwriter, version: "3.3.7"}
  entrypoint: main.py
  launcher: [/usr/bin/python3, /opt/sandglass/launch.py]
  variables: Native
  sessions: true
  hints:
    - stderrContains: ["No module named 'fitz'", "No module named 'pymupdf'"]
      message: Packages cannot be installed. For PDF files, use pypdf, pdfplumber, pypdfium2 or pdf2image.
    - stderrContains: [pdflatex not found, xelatex not found]
      message: There is no LaTeX. Give pandoc --pdf-engine=weasyprint, or convert a .docx with soffice.
    - stderrContains: [nltk.download, MissingCorpusError]
      message: NLTK's data sets are not installed. Use what needs none, such as wordpunct_tokenize and the stemmers.
    - stderrContains: [ModuleNotFoundError, Missing optional dependency, Packages cannot be installed]
      message: "Packages cannot be installed. Use the standard library and these: {packages}."
    - stderrContains: [Network is unreachable, Temporary failure in name resolution, Name or service not known, No route to host]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  installer:
    command: [/usr/bin/python3, -I, -S, /opt/sandglass/installer/install.py]
    indexes: [pypi, npm]
    env:
      NODE_OPTIONS: --require=/opt/sandglass/packages.cjs $NODE_OPTIONS
      PATH: "/opt/sandglass/bin:\
        /sandglass/packages/python/bin:/sandglass/packages/node/node_modules/.bin:\
        /sandglass/runner-packages/python/bin:/sandglass/runner-packages/node/node_modules/.bin:\
        $PATH"
    hints:
      - stderrContains: [ModuleNotFoundError, Missing optional dependency]
        message: >-
          To install a package, call again with its name on PyPI in `packages`. That name may differ from the
          module's. list_runners shows what is installed already.
  canary: print(6 * 7)
  resources: {cpuMillis: 1000, memoryMb: 2048}
  pools:
    - {name: plain, min: 2, max: 10}
    - name: data
      min: 2
      max: 3
      args: [--data]
      imports: [cv2, matplotlib, numba, numpy, pandas, scipy, seaborn, skimage, sklearn, statsmodels]
