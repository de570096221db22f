//! The commonest real job, with the servers replaced in the middle of it.

use base64::{Engine, engine::general_purpose::STANDARD};
use sandglass_e2e::{
    Cluster, Component,
    chat::{Chat, download},
    json,
};

const SALES: &str =
    "code,month,units\nTYO,1,12\nSEL,1,7\nMOW,1,5\nATH,1,3\nPEK,1,9\nTYO,2,8\nSEL,2,\nATH,2,4\n";

const MAKE_WORKBOOK: &str = r#"
import xlsxwriter
with xlsxwriter.Workbook("made.xlsx") as book:
    sheet = book.add_worksheet()
    rows = [("code", "city", "price"), ("TYO", "とうきょう", 3), ("SEL", "서울", 4), ("MOW", "Москва", 2),
            ("ATH", "Αθήνα", 5), ("PEK", "北京", 6)]
    for number, row in enumerate(rows):
        sheet.write_row(number, 0, row)
"#;

const CLEAN: &str = r#"
import pandas as pd
merged = pd.read_csv("sales.csv").dropna().merge(pd.read_excel("Precios año 2.xlsx"))
merged.to_parquet("merged.parquet")
print(len(merged))
"#;

const SUMMARISE: &str = r#"
import pandas as pd
merged = pd.read_parquet("merged.parquet")
merged["revenue"] = (merged.units * merged.price).astype(int)
merged.groupby("city").revenue.sum().sort_values(ascending=False).to_csv("revenue.csv")
"#;

const PLOT: &str = r#"
import pandas as pd, matplotlib.pyplot as plt
pd.read_csv("revenue.csv").plot.bar(x="city", y="revenue", rot=0, title="月度销售额")
plt.show()
"#;

#[tokio::test]
async fn a_spreadsheet_is_analysed_over_three_calls_and_a_restart() {
    let cluster = Cluster::connect().await;
    cluster.configure(json!({})).await;
    let made = cluster.mcp().python(MAKE_WORKBOOK).await.ok();
    let chat = Chat::new(&cluster);
    chat.upload("sales.csv", SALES).await;
    chat.upload(
        "Precios año 2.xlsx",
        download(made.file("made.xlsx")["url"].clone()).await,
    )
    .await;

    chat.python(CLEAN).await.printed("7\n");
    let summary = chat.python(SUMMARISE).await.ok();
    cluster
        .restart(&[Component::Gateway, Component::Operator])
        .await;
    let plot = chat.python(PLOT).await.ok().has("stderr", "");

    let revenue = download(summary.file("revenue.csv")["url"].clone()).await;
    assert_eq!(
        revenue,
        "city,revenue\nとうきょう,60\n北京,54\nΑθήνα,35\n서울,28\nМосква,10\n".as_bytes()
    );
    let chart = download(plot.file("figure-1.png")["url"].clone()).await;
    let images = plot.blocks("image");
    assert!(
        images.len() == 1 && images[0]["data"] == STANDARD.encode(&chart),
        "{plot:?}"
    );
    // For a person to look at.
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/analysis.png"), chart).unwrap();
}
