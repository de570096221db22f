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
    let more = json!({"additional_files": files(&[("figure-1.png", "taken")]), "timeout_seconds": 50});
    let expected = ["after.png", "before.png", "figure-2.png", "figure-3.png", "figure-4.png", "open.png"];
    let all_drawn: String = expected.iter().map(|name| format!("{name} True\n")).collect();
    let result = run_with(language, STEPS, more).await.printed(&all_drawn).has("stderr", "");
    assert_eq!(file_names(&result), expected);
    assert!(!result.blocks("image").is_empty(), "{result:?}");
}

#[tokio::test]
async fn each_figure_comes_back_once_from_the_plain_pool() {
    let plain = Cluster::connect().await.scratch_runner("python", |_| {}).await;
    each_figure_comes_back_once(&plain.name).await;
}

#[tokio::test]
async fn each_figure_comes_back_once_from_the_data_pool() {
    let data = with_data_libraries().await;
    each_figure_comes_back_once(&data.name).await;
}

/// A missing glyph or font is a warning on standard error, and a font scan leaves a cache or a warning.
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
    let result = result.printed("/opt/sandglass/matplotlib\n").has("stderr", "");
    assert_eq!(file_names(&result), ["default.png", "desktop.png", "embedded.pdf", "seaborn.png"]);
}
