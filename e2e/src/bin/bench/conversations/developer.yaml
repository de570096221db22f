# A developer mends five bugs, one in each call, and runs the tests of the package that had it. Tests run in a
# process of their own, as they must where the interpreter is kept: it would not see an edit to a loaded module.

# 100 packages, each with 19 files of source and one of tests.
setup: |
  from pathlib import Path

  Path("tests").mkdir()
  for package in range(100):
      folder = Path(f"shop/part{package}")
      folder.mkdir(parents=True)
      (folder / "__init__.py").write_text(f'"""Part {package} of the shop."""\n')
      tests = ""
      for module in range(18):
          fee = package * 100 + module
          rules = "".join(f"def rule{n}(amount):\n    return amount * {n} + {fee}\n\n\n" for n in range(20))
          total = "sum(prices[1:])" if module == 0 and package < 5 else "sum(prices)"
          (folder / f"rules{module}.py").write_text(f"{rules}def total(prices):\n    return {total} + {fee}\n")
          tests += f"from shop.part{package} import rules{module}\n"
          tests += f"def test_total{module}():\n    assert rules{module}.total([1, 2]) == {fee + 3}\n"
      Path(f"tests/test_part{package}.py").write_text(tests)
  assert sum(path.is_file() for top in ["shop", "tests"] for path in Path(top).rglob("*")) == 2000
calls:
  - shows: "18 passed"
    code: |
      import pathlib, subprocess, sys

      source = pathlib.Path("shop/part0/rules0.py")
      source.write_text(source.read_text().replace("prices[1:]", "prices"))
      report = subprocess.check_output([sys.executable, "-m", "pytest", "-q", "tests/test_part0.py"], text=True)
      print(report.rpartition(" in ")[0])
  - shows: "18 passed"
    code: |
      import pathlib, subprocess, sys

      source = pathlib.Path("shop/part1/rules0.py")
      source.write_text(source.read_text().replace("prices[1:]", "prices"))
      report = subprocess.check_output([sys.executable, "-m", "pytest", "-q", "tests/test_part1.py"], text=True)
      print(report.rpartition(" in ")[0])
  - shows: "18 passed"
    code: |
      import pathlib, subprocess, sys

      source = pathlib.Path("shop/part2/rules0.py")
      source.write_text(source.read_text().replace("prices[1:]", "prices"))
      report = subprocess.check_output([sys.executable, "-m", "pytest", "-q", "tests/test_part2.py"], text=True)
      print(report.rpartition(" in ")[0])
  - shows: "18 passed"
    code: |
      import pathlib, subprocess, sys

      source = pathlib.Path("shop/part3/rules0.py")
      source.write_text(source.read_text().replace("prices[1:]", "prices"))
      report = subprocess.check_output([sys.executable, "-m", "pytest", "-q", "tests/test_part3.py"], text=True)
      print(report.rpartition(" in ")[0])
  - shows: "18 passed"
    code: |
      import pathlib, subprocess, sys

      source = pathlib.Path("shop/part4/rules0.py")
      source.write_text(source.read_text().replace("prices[1:]", "prices"))
      report = subprocess.check_output([sys.executable, "-m", "pytest", "-q", "tests/test_part4.py"], text=True)
      print(report.rpartition(" in ")[0])
