//! A Python session takes what a notebook takes, and one call cannot spoil the next.

use base64::{Engine, engine::general_purpose::STANDARD};
use sandglass_e2e::{Cluster, Outcome, json};

use crate::notebook::Notebook;

async fn notebook() -> Notebook {
    Notebook::new(Cluster::connect().await.mcp(), "python")
}

#[tokio::test]
async fn magics_and_commands_work_and_only_they_load_ipython() {
    let notebook = notebook().await;
    notebook.run("if (").await.ended(Outcome::CompileError);
    notebook
        .run("%matplotlib inline\nimport sys\n'IPython' in sys.modules")
        .await
        .printed("False\n");
    notebook
        .run("# How long?\n%%time\nname = 'a.txt'\nlen(name)")
        .await
        .ok()
        .says("Wall time")
        .says("\n5");
    notebook
        .run("%%writefile a.txt\nhello")
        .await
        .ok()
        .file("a.txt");
    notebook
        .run("!cat {name}\nfound = !ls\nfound[0]")
        .await
        .printed("hello\n'a.txt'\n");
    notebook
        .run("%%bash\necho $((6 * 7))")
        .await
        .printed("42\n");
    notebook
        .run("%%capture\n!echo hidden\nprint('hidden')")
        .await
        .printed("");
    notebook
        .run("%pip install -q pandas")
        .await
        .printed("")
        .has("stderr", "");
    notebook
        .run("%pip install left-pad")
        .await
        .says("Missing: left-pad");
    notebook.run("%cd -q /tmp").await.ok();
    notebook.run("pwd").await.printed("'/tmp'\n");
    notebook
        .run("from tqdm.notebook import tqdm\nsum(tqdm(range(4)))")
        .await
        .printed("6\n");
    notebook.run("len?").await.ok().says("number of items");
    notebook
        .run("%nonsense")
        .await
        .refused("`%nonsense` not found");

    let failed = notebook
        .run("\n!true\n1 / 0")
        .await
        .ended(Outcome::Error)
        .says("line 3");
    assert!(!failed.stderr().contains("dist-packages"), "{failed:?}");
    let shown = "from IPython.display import HTML, Image, Markdown, display\nimport io, PIL.Image\n\
                 PIL.Image.new('L', (9, 9)).save(png := io.BytesIO(), 'PNG')\n\
                 display(HTML('<b>bold</b>'), Image(png.getvalue()))\nMarkdown('# Title')";
    notebook
        .run(shown)
        .await
        .printed("<b>bold</b>\n# Title\n")
        .file("figure-1.png");
    notebook.end().await;
}

#[tokio::test]
async fn each_call_starts_with_the_standard_streams_restored() {
    let notebook = notebook().await;
    notebook
        .run("import io, logging, os, sys\nlogging.basicConfig(stream=sys.stdout, format='%(message)s')")
        .await;
    for spoil in [
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer)",
        "sys.stdout = os.fdopen(1, 'w')",
        "sys.stdout = sys.stderr = io.StringIO()",
        "sys.stdout.close(); sys.stdin.close()",
        "sys.stdout.reconfigure(encoding='ascii')",
        "os.dup2(os.open('/dev/null', os.O_WRONLY), 1); os.close(2)",
    ] {
        notebook.run(spoil).await.ok();
        notebook.run(spoil).await.ok();
        let check = "print('é'); logging.error('log'); os.system('echo child >&2');";
        notebook
            .run(check)
            .await
            .printed("é\nlog\n")
            .has("stderr", "child\n");
    }
    notebook
        .run("sys.stdout = io.TextIOWrapper(sys.stdout.detach()); print(1)")
        .await
        .printed("1\n");
    notebook
        .run("print(2); file = open('open.txt', 'w'); file.write('kept');")
        .await
        .printed("2\n");
    notebook
        .run("open('open.txt').read()")
        .await
        .printed("'kept'\n");
    notebook.end().await;
}

#[tokio::test]
async fn an_import_gets_the_new_code_of_a_changed_module() {
    let notebook = notebook().await;
    let define = "from pathlib import Path\nPath('rates.py').write_text('V = 1')\n\
                  Path('app.py').write_text('from rates import V')\nimport app\napp.V";
    notebook.run(define).await.printed("1\n");
    notebook
        .run("Path('rates.py').write_text('V = 2')\nimport app\napp.V")
        .await
        .printed("2\n");
    notebook
        .call(
            "upload_file",
            json!({"filename": "rates.py", "content": STANDARD.encode("V = 3")}),
        )
        .await
        .ok();
    notebook
        .run("app.V")
        .await
        .printed("2\n")
        .says("old code of rates");
    notebook.run("from app import V\nV").await.printed("3\n");
    notebook
        .run("Path('rates.py').write_text('V = =')\nimport rates")
        .await
        .refused("SyntaxError");
    notebook.end().await;
}

#[tokio::test]
async fn a_later_call_can_change_the_environment() {
    let notebook = notebook().await;
    let hour = "import time\ntime.localtime(0).tm_hour";
    notebook.run(hour).await.printed("0\n");
    notebook
        .run_with(hour, json!({"environment": {"TZ": "Asia/Tokyo"}}))
        .await
        .printed("9\n");
    let late = json!({"environment": {"PYTHONHASHSEED": "1"}});
    notebook
        .run_with(hour, late)
        .await
        .printed("9\n")
        .says("PYTHONHASHSEED: read at start-up");
    notebook.end().await;
}

#[tokio::test]
async fn a_later_call_saves_the_plot() {
    let notebook = notebook().await;
    notebook
        .run("import matplotlib.pyplot as plt\nplt.plot([4, 1, 6]);")
        .await
        .ok()
        .file("figure-1.png");
    let save = "plt.tight_layout()\nplt.savefig('final.png')\n\
                open('final.png', 'rb').read() == open('figure-1.png', 'rb').read()";
    notebook.run(save).await.printed("True\n");
    notebook
        .run("plt.title('Late')\nplt.savefig('late.png')")
        .await
        .ok()
        .says("has nothing plotted");
    notebook.end().await;
}
