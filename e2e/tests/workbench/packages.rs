//! One real use of each package and program that the jobs in the other files do not use.

use crate::run;

#[tokio::test]
async fn libraries_for_tables_and_numbers_work() {
    let code = r#"
import io
import duckdb, networkx, numba, pandas as pd, polars as pl, sympy
from tqdm import tqdm

frame = pd.DataFrame({"shop": ["a", "b", "a"], "sales": [1, 2, 4]})
print(duckdb.sql("select sum(sales), current_setting('threads') from frame where shop = 'a'").fetchone())
frame.to_parquet("/tmp/sales.parquet")
print(pl.scan_parquet("/tmp/sales.parquet").group_by("shop").sum().sort("shop").collect().rows(), pl.thread_pool_size())
print(pd.read_html(io.StringIO(frame.style.to_html()))[0]["sales"].sum(), "tabular" in frame.to_latex())
x = sympy.symbols("x")
print(sympy.integrate(sympy.exp(-x**2), (x, -sympy.oo, sympy.oo)))
print(networkx.shortest_path(networkx.cycle_graph(7), 0, 5))

@numba.njit(parallel=True, cache=True)
def total(count):
    result = 0
    for n in numba.prange(count):
        result += n
    return result
print(total(1000), sum(tqdm(range(5))))"#;
    let expected = "(5, 1)\n[('a', 5), ('b', 2)] 1\n7 True\nsqrt(pi)\n[0, 6, 5]\n499500 10\n";
    run("python", code)
        .await
        .printed(expected)
        .has("files", sandglass_e2e::json!([]));
}

#[tokio::test]
async fn libraries_for_images_work() {
    let code = r#"
import cv2, imageio.v3 as imageio, numpy as np, plotly.express as px
from skimage import measure

image = np.zeros((60, 90), np.uint8)
for x in 20, 65:
    cv2.circle(image, (x, 30), 12, 255, -1)
cv2.imwrite("/tmp/dots.png", image)
print(measure.label(imageio.imread("/tmp/dots.png")).max())
imageio.imwrite("/tmp/dots.gif", [image, 255 - image])
print(len(imageio.imread("/tmp/dots.gif")))
px.bar(x=["a", "b"], y=[1, 2], title="Totals").write_html("bars.html")
print("Totals" in open("bars.html").read())"#;
    run("python", code)
        .await
        .printed("2\n2\nTrue\n")
        .file("bars.html");
}

#[tokio::test]
async fn libraries_for_text_and_pdf_files_work() {
    let code = r##"
import bs4, fpdf, jinja2, lxml.etree, markdown, pypdf, weasyprint, yaml

text = jinja2.Template("# {{ title }}").render(yaml.safe_load("title: Prices"))
html = markdown.markdown(text)
print(bs4.BeautifulSoup(html, "html5lib").h1.text, lxml.etree.fromstring(html).xpath("/h1/text()"))
weasyprint.HTML(string=html).write_pdf("/tmp/first.pdf")
second = fpdf.FPDF()
second.add_page()
second.set_font("Helvetica")
second.cell(text="Terms")
second.output("/tmp/second.pdf")
both = pypdf.PdfWriter()
for name in "first", "second":
    both.append(f"/tmp/{name}.pdf")
both.write("both.pdf")
print([page.extract_text() for page in pypdf.PdfReader("both.pdf").pages])"##;
    run("python", code)
        .await
        .printed("Prices ['Prices']\n['Prices', 'Terms']\n");
}

#[tokio::test]
async fn nodes_libraries_make_documents() {
    let code = r#"
        import { execSync } from "node:child_process";
        import { writeFileSync } from "node:fs";
        import { Document, Packer, Paragraph } from "docx";
        import ExcelJS from "exceljs";
        import { PDFDocument } from "pdf-lib";
        import PptxGenJS from "pptxgenjs";

        const memo = new Document({ sections: [{ children: [new Paragraph("Memo")] }] });
        writeFileSync("memo.docx", await Packer.toBuffer(memo));
        const deck = new PptxGenJS();
        deck.addSlide().addText("Slide", { x: 1, y: 1 });
        await deck.writeFile({ fileName: "deck.pptx" });
        const book = new ExcelJS.Workbook();
        book.addWorksheet("Sums").addRow([6, 7, { formula: "A1*B1" }]);
        await book.xlsx.writeFile("book.xlsx");
        const form = await PDFDocument.create();
        form.addPage().drawText("Form");
        writeFileSync("form.pdf", await form.save());

        execSync(`pandoc -t plain memo.docx
                  unzip -p deck.pptx ppt/slides/slide1.xml | grep -o '>Slide<'
                  soffice --headless --convert-to csv book.xlsx >/dev/null && cat book.csv
                  qpdf --linearize form.pdf linear.pdf && pdftotext linear.pdf - | head -1`, { stdio: "inherit" });"#;
    run("javascript", code)
        .await
        .printed("Memo\n>Slide<\n6,7,42\nForm\n");
}

#[tokio::test]
async fn the_shells_programs_work() {
    let code = r#"
        set -euo pipefail
        mkdir -p src && echo 'one needle' >src/a.txt
        zip -qr a.zip src && 7z a a.7z src >/dev/null && rm -r src && 7z x a.7z >/dev/null
        file --brief --mime-type a.zip
        fd --extension txt && rg --count needle src
        diff -u src/a.txt <(echo 'two needles') | patch --silent src/a.txt || cat src/a.txt
        curl --silent file:///data/src/a.txt
        sqlite3 :memory: 'select 6 * 7'
        echo '{"scripts": {"hello": "echo from npm"}}' >package.json && npm run --silent hello
        uv venv --quiet /tmp/venv && uv run --no-project --python /tmp/venv python -c 'import sys; print(sys.prefix)'"#;
    let expected = "application/zip\nsrc/a.txt\nsrc/a.txt:1\ntwo needles\ntwo needles\n42\nfrom npm\n/tmp/venv\n";
    run("bash", code).await.printed(expected);
}

#[tokio::test]
async fn libraries_for_models_maps_and_language_work() {
    let code = r#"
import geopandas, nltk, textblob, wordcloud, xgboost
from shapely import Point

print(xgboost.XGBClassifier(n_estimators=5).fit([[n] for n in range(40)], [0] * 20 + [1] * 20).predict([[3], [33]]))
cities = geopandas.GeoSeries([Point(13.40, 52.52), Point(11.58, 48.14)], crs=4326).to_crs(25832)
cities.to_file("/tmp/cities.gpkg")
berlin, munich = geopandas.read_file("/tmp/cities.gpkg").geometry
print(round(berlin.distance(munich) / 1e5))
print(nltk.PorterStemmer().stem("running"), textblob.TextBlob("A wonderful day").polarity > 0)
print(*wordcloud.WordCloud().generate("sand sand glass").words_)"#;
    run("python", code)
        .await
        .printed("[0 1]\n5\nrun True\nsand glass\n");
}

#[tokio::test]
async fn libraries_for_services_work() {
    let code = r#"
import fastapi, flask, jsonschema, pydantic, sqlalchemy, uvicorn
from fastapi.testclient import TestClient

class Item(pydantic.BaseModel):
    count: int

api = fastapi.FastAPI()
@api.post("/double")
def double(item: Item):
    with sqlalchemy.create_engine("sqlite://").connect() as database:
        return database.scalar(sqlalchemy.select(sqlalchemy.literal(item.count) * 2))

print(TestClient(api).post("/double", json={"count": 21}).json())
print(jsonschema.Draft202012Validator(Item.model_json_schema()).is_valid({"count": "x"}))
site = flask.Flask("site")
site.get("/")(lambda: "home")
print(site.test_client().get("/").text)

import httpx, socket, threading
listener = socket.create_server(("127.0.0.1", 8000))
server = uvicorn.Server(uvicorn.Config(api, log_level="error"))
threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
print(httpx.post("http://127.0.0.1:8000/double", json={"count": 2}, timeout=60).json())"#;
    run("python", code).await.printed("42\nFalse\nhome\n4\n");
}

#[tokio::test]
async fn libraries_and_programs_for_media_work() {
    let code = r#"
import subprocess
import cairosvg, cv2, graphviz, numpy as np, pydot, PyPDF2, qrcode, soundfile, tifffile

qrcode.make("paid").save("/tmp/code.png")
print(cv2.QRCodeDetector().detectAndDecode(cv2.imread("/tmp/code.png"))[0])
tifffile.imwrite("/tmp/cells.tif", np.eye(8, dtype="uint16"), compression="lzw")
print(tifffile.imread("/tmp/cells.tif").sum())
svg = graphviz.Source(pydot.graph_from_edges([("start", "end")]).to_string()).pipe(format="svg")
cairosvg.svg2pdf(svg, write_to="/tmp/graph.pdf")
print(sorted(PyPDF2.PdfReader("/tmp/graph.pdf").pages[0].extract_text().split()))
soundfile.write("/tmp/tone.wav", np.sin(np.arange(8000) / 3), 8000)
subprocess.run("""cd /tmp; ffmpeg -loglevel error -i tone.wav tone.mp3 && file --brief --mime-type tone.mp3
                  magick code.png -resize 32x32 small.webp && identify -format '%m %wx%h' small.webp""", shell=True)"#;
    run("python", code)
        .await
        .printed("paid\n8\n['end', 'start']\naudio/mpeg\nWEBP 32x32");
}

#[tokio::test]
async fn a_developers_programs_work() {
    let code = r#"
        set -euo pipefail
        cd /tmp
        echo 'int main(void) { return 0; }' >main.c
        echo 'cmake_minimum_required(VERSION 3.16)
              project(demo C)
              add_executable(demo main.c)' >CMakeLists.txt
        cmake -B build >/dev/null && cmake --build build >/dev/null && build/demo
        echo 'const count: number = process.cwd();' >wrong.ts
        tsc --noEmit --skipLibCheck wrong.ts | grep -o TS2322 || true
        echo '<a><b>1</b></a>' | xmllint --xpath 'string(//b)' -
        printf 'a,bb\nccc,d\n' | column -ts,
        npm prefix"#;
    run("bash", code)
        .await
        .printed("TS2322\n1\na    bb\nccc  d\n/tmp\n");
}
