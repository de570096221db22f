//! Figures come back once, never blank, and with legible labels, from both of Python's pools.

use sandglass_e2e::{Cluster, json};

use crate::fresh::with_data_libraries;
use crate::{file_names, files, run_with};

/// Each step says what it should leave. The program then prints which images have a red line in them.
const STEPS: &str = r#"
import atexit, glob, io
import matplotlib
matplotlib.use("Agg")
import matplotlib.pyplot as plt
from PIL import Image

def draw():
    plt.figure(figsize=(2, 1))
    plt.plot([4, 1, 6], color="red", linewidth=4)

@atexit.register
def report():
    for name in sorted(glob.glob("*.png")):
        if name != "figure-1.png":
            print(name, any(c[:3] == (255, 0, 0) for _, c in Image.open(name).getcolors(1 << 16)))

draw(); plt.show(); plt.savefig("after.png")    # after.png only
draw(); plt.savefig("before.png"); plt.show()   # before.png only
draw(); plt.show()                              # figure-2.png, as figure-1.png is taken
plt.xlabel("stray"); plt.show()                 # nothing
draw(); plt.close()                             # nothing
draw(); plt.savefig(io.BytesIO()); plt.show()   # figure-3.png
draw(); plt.savefig("open.png")                 # open.png only
plt.figure()                                    # nothing
draw()                                          # figure-4.png
"#;

async fn each_figure_comes_back_once(language: &str) {
    let more =
        json!({"additional_files": files(&[("figure-1.png", "taken")]), "timeout_seconds": 50});
    let expected = [
        "after.png",
        "before.png",
        "figure-2.png",
        "figure-3.png",
        "figure-4.png",
        "open.png",
    ];
    let all_drawn: String = expected
        .iter()
        .map(|name| format!("{name} True\n"))
        .collect();
    let result = run_with(language, STEPS, more)
        .await
        .printed(&all_drawn)
        .has("stderr", "");
    assert_eq!(file_names(&result), expected);
    assert!(!result.blocks("image").is_empty(), "{result:?}");
}

#[tokio::test]
async fn each_figure_comes_back_once_from_the_plain_pool() {
    let plain = Cluster::connect()
        .await
        .scratch_runner("python", |_| {})
        .await;
    each_figure_comes_back_once(&plain.name).await;
}

#[tokio::test]
async fn each_figure_comes_back_once_from_the_data_pool() {
    let data = with_data_libraries().await;
    each_figure_comes_back_once(&data.name).await;
}

/// A missing glyph or font is a note, and a font scan leaves a cache or a warning.
#[tokio::test]
async fn labels_render_in_every_script_with_the_font_cache_from_the_image() {
    let code = r#"
import matplotlib, matplotlib.pyplot as plt, seaborn
def draw(name):
    plt.figure(figsize=(3, 1))
    plt.bar(["月度降雨", "ひらがな"], [2, -5])
    plt.title("한국어 Привет Ωμέγα", weight="bold")
    plt.savefig(name)
draw("default.png")
seaborn.set_theme()
draw("seaborn.png")
plt.rcParams["font.sans-serif"] = ["SimHei"]
draw("desktop.png")
draw("embedded.pdf")
print(matplotlib.get_cachedir())
"#;
    let result = run_with("python", code, json!({"timeout_seconds": 50})).await;
    let result = result
        .printed("/opt/sandglass/matplotlib\n")
        .has("stderr", "");
    assert!(
        result["message"].as_str().unwrap_or_default().is_empty(),
        "{result:?}"
    );
    assert_eq!(
        file_names(&result),
        ["default.png", "desktop.png", "embedded.pdf", "seaborn.png"]
    );
}

/// Each picture has a width of its own, by which the program then tells them apart.
#[tokio::test]
async fn pictures_that_are_shown_or_saved_outside_the_workspace_come_back_once() {
    let code = r#"
import atexit, glob, os, shutil
import cv2, numpy, matplotlib.pyplot as plt
from PIL import Image

def draw(width):
    plt.figure(figsize=(width / 100, 1))
    plt.plot([4, 1, 6])
def picture(width): return Image.new("RGB", (width, 10), "red")
atexit.register(lambda: print(sorted(Image.open(name).width for name in glob.glob("*.png"))))

draw(100); plt.savefig("/tmp/a.png"); plt.close()
draw(200); plt.savefig("/tmp/b.pdf"); plt.close()
draw(300); plt.savefig("/tmp/c.png", dpi=50); plt.show()
draw(400); plt.savefig("/tmp/d.png"); plt.close(); shutil.copy("/tmp/d.png", "copied.png")
picture(11).show()
picture(12).save("/tmp/e.bmp")
picture(13).save("/tmp/f.png"); os.remove("/tmp/f.png")
both = picture(14); both.show(); both.save("both.png")
cv2.imshow("window", numpy.zeros((10, 15), "uint8")); cv2.waitKey(0); cv2.destroyAllWindows()
"#;
    let result = run_with("python", code, json!({"timeout_seconds": 50})).await;
    let result = result
        .printed("[11, 12, 14, 15, 100, 200, 300, 400]\n")
        .has("stderr", "");
    assert!(
        !result
            .says("/tmp/a.png as figure-")
            .blocks("image")
            .is_empty()
    );
}

#[tokio::test]
async fn figures_come_back_from_a_python_that_a_shell_starts_and_from_its_workers() {
    let code = r#"
cat > /tmp/plot.py <<'END'
import multiprocessing, matplotlib.pyplot as plt
def draw(title):
    plt.figure(figsize=(2, 1))
    plt.plot([4, 1, 6])
    plt.title(title, family="Arial")
draw("shown ไทย"); plt.show()
draw("left open")
worker = multiprocessing.Process(target=draw, args=["in a worker"])
worker.start(); worker.join()
END
python /tmp/plot.py
"#;
    let result = run_with("bash", code, json!({"timeout_seconds": 50}))
        .await
        .ok()
        .has("stderr", "");
    assert_eq!(
        file_names(&result),
        ["figure-1.png", "figure-2.png", "figure-3.png"]
    );
}

#[tokio::test]
async fn plotly_shows_a_page_and_says_why_it_makes_no_image() {
    let code = "
import plotly.graph_objects as go
figure = go.Figure(go.Bar(y=[4, 1, 6]))
figure.show()
print('Plotly.newPlot' in open('figure-1.html').read())
figure.write_image('chart.png')";
    let result = run_with("python", code, json!({"timeout_seconds": 50})).await;
    let result = result
        .has("stdout", "True\n")
        .refused("Use fig.write_html")
        .says("saved as figure-1.html");
    assert_eq!(file_names(&result), ["figure-1.html"]);
}
