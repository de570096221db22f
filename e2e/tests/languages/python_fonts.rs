//! Python's libraries draw text in any script, and know the fonts of a desktop by name.

use sandglass_e2e::json;

use crate::run_with;

const WORDS: &str =
    r#"WORDS = ["ยอดขาย", "बिक्री", "বিক্রয়", "விற்பனை", "مبيعات", "מכירות", "销售", "매출", "🚀"]"#;

/// Runs `code` with `WORDS` defined, and requires `printed` and no warning or note.
async fn prints_without_warnings(code: &str, printed: &str) {
    let result = run_with(
        "python",
        &format!("{WORDS}\n{code}"),
        json!({"timeout_seconds": 55}),
    )
    .await;
    let result = result.printed(printed).has("stderr", "");
    assert!(
        result["message"].as_str().unwrap_or_default().is_empty(),
        "{result:?}"
    );
}

/// Each glyph that matplotlib draws as a box is a note.
#[tokio::test]
async fn matplotlib_adds_a_fallback_only_for_a_label_that_needs_it() {
    let code = r#"
import io, os, matplotlib.pyplot as plt
from matplotlib.font_manager import FontProperties, findfont, fontManager
def draw(labels, **font):
    plt.figure(figsize=(6, 2))
    plt.bar(labels, range(len(labels)))
    plt.title(" ".join(labels), weight="bold", **font)
    plt.xlabel(f"{labels[0]} $x^2$", weight="light", **font)
    for kind in ("png", "pdf"):
        plt.savefig(io.BytesIO(), format=kind)
    plt.close()
draw(["café", "Привет"])
print(len(fontManager._find_fonts_by_props(FontProperties())))
draw(WORDS)
draw(WORDS, family="Arial")
for family in ("Arial", "Helvetica", "Times New Roman", "Courier New", "Calibri", "Cambria", "Verdana"):
    print(os.path.basename(findfont(FontProperties(family=[family], weight="bold"))))
"#;
    let fonts =
        "LiberationSans LiberationSans LiberationSerif LiberationMono Carlito Caladea DejaVuSans";
    let files: String = fonts
        .split(' ')
        .map(|font| format!("{font}-Bold.ttf\n"))
        .collect();
    prints_without_warnings(code, &format!("1\n{files}")).await;
}

#[tokio::test]
async fn an_unknown_font_or_character_is_one_note() {
    let code = "import matplotlib.pyplot as plt\nplt.rcParams['font.family'] = 'Papyrus'\n\
                plt.plot([1, 2])\nplt.title('\\U0010fffd')";
    let result = run_with("python", code, json!({"timeout_seconds": 50}))
        .await
        .ok()
        .has("stderr", "");
    assert_eq!(
        result.text().matches("Papyrus is not installed").count(),
        1,
        "{result:?}"
    );
    assert_eq!(
        result.text().matches("shows a box").count(),
        1,
        "{result:?}"
    );
}

/// A box is the same for every character, so two different letters that look alike are both boxes.
#[tokio::test]
async fn pillow_opens_desktop_fonts_and_draws_what_they_lack() {
    let code = r#"
from PIL import Image, ImageDraw, ImageFont
for name in ("arial.ttf", "Arial Bold.ttf", "C:\\Windows\\Fonts\\timesbi.ttf", "simhei.ttf"):
    print(*ImageFont.truetype(name, 20).getname())
def picture(text, font):
    image = Image.new("L", (200, 60))
    ImageDraw.Draw(image).text((100, 30), text, 255, font, "mm")
    return image
for font in (ImageFont.truetype("arial.ttf", 20), ImageFont.load_default(20)):
    print(len({picture(f"Q1 {word[0]}", font).tobytes() for word in WORDS}) == len(WORDS))
    left, _, right, _ = picture("Q1 销售", font).getbbox()
    print(abs(left + right - 200) < 5, abs(right - left - font.getlength("Q1 销售")) < 5)
try:
    ImageFont.truetype("Papyrus.ttf")
except OSError:
    print("unknown")
"#;
    let names = "Liberation Sans Regular\nLiberation Sans Bold\nLiberation Serif Bold Italic\n\
                 WenQuanYi Micro Hei Regular\n";
    prints_without_warnings(
        code,
        &format!("{names}{}unknown\n", "True\nTrue True\n".repeat(2)),
    )
    .await;
}

#[tokio::test]
async fn pdf_libraries_open_desktop_fonts_and_reportlab_draws_what_they_lack() {
    let code = r#"
import subprocess
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
pdfmetrics.registerFont(TTFont("Arial", "arial.ttf"))
canvas = Canvas("a.pdf")
for font, y in (("Helvetica", 700), ("Arial", 600)):
    canvas.setFont(font, 12)
    canvas.drawString(50, y, "Łódź Привет 销售 ยอดขาย ₹5 end")
canvas.save()
print(*subprocess.check_output(["pdftotext", "a.pdf", "-"], text=True).split())

from fpdf import FPDF
pdf = FPDF()
pdf.add_font("Body", "B", "arialbd.ttf")
print(pdf.fonts["bodyB"].name)
"#;
    let line = "Łódź Привет 销售 ยอดขาย ₹5 end";
    prints_without_warnings(code, &format!("{line} {line}\nLiberationSansBold\n")).await;
}
