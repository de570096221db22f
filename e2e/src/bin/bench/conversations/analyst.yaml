# An analyst asks about a year of orders. Each program stands alone, as an agent writes them for one-shot calls.
upload: orders.csv
calls:
  - shows: "rating"
    code: |
      import pandas as pd

      orders = pd.read_csv("orders.csv")
      print(orders.shape)
      print(orders.head().to_string())
      print(orders.isna().sum().to_string())
  - shows: "0 duplicates"
    code: |
      import pandas as pd

      orders = pd.read_csv("orders.csv", parse_dates=["date"])
      print(orders["order"].duplicated().sum(), "duplicates")
      orders["rating"] = orders["rating"].fillna(orders["rating"].median())
      orders["revenue"] = orders["units"] * orders["price"] * (1 - orders["discount"])
      orders.to_parquet("clean.parquet")
      print(orders[["units", "price", "revenue"]].describe().round(2).to_string())
  - shows: "textiles"
    code: |
      import pandas as pd

      orders = pd.read_parquet("clean.parquet")
      table = orders.pivot_table("revenue", index="category", columns="region", aggfunc="sum").round()
      table.to_csv("revenue.csv")
      print(table.to_string())
  - shows: "48 points"
    makes: monthly.png
    code: |
      import matplotlib.pyplot as plt
      import pandas as pd
      import seaborn as sns

      orders = pd.read_parquet("clean.parquet")
      monthly = orders.groupby([orders["date"].dt.month, "region"])["revenue"].sum().reset_index()
      sns.lineplot(monthly, x="date", y="revenue", hue="region").set(title="Revenue by month", xlabel="Month")
      plt.savefig("monthly.png")
      plt.close()
      print(len(monthly), "points")
  - shows: "discount"
    makes: correlations.png
    code: |
      import matplotlib.pyplot as plt
      import pandas as pd
      import seaborn as sns

      orders = pd.read_parquet("clean.parquet")
      correlations = orders[["units", "price", "discount", "rating", "revenue"]].corr()
      sns.heatmap(correlations, annot=True, fmt=".2f")
      plt.savefig("correlations.png")
      plt.close()
      print(correlations.round(2).to_string())
  - shows: "Intercept"
    code: |
      import pandas as pd
      import statsmodels.formula.api as smf

      orders = pd.read_parquet("clean.parquet")
      model = smf.ols("units ~ discount + price + rating", orders).fit()
      effects = pd.DataFrame({"effect": model.params, "p": model.pvalues}).round(3)
      effects.to_csv("effects.csv")
      print(effects.to_string())
  - shows: "336 days"
    makes: trend.png
    code: |
      import matplotlib.pyplot as plt
      import pandas as pd
      import seaborn as sns
      from statsmodels.tsa.seasonal import seasonal_decompose

      daily = pd.read_parquet("clean.parquet").groupby("date")["revenue"].sum()
      parts = seasonal_decompose(daily, period=7)
      sns.lineplot(pd.DataFrame({"daily": daily, "trend": parts.trend}))
      plt.savefig("trend.png")
      plt.close()
      print(len(daily), "days, with a mean trend of", round(parts.trend.mean()))
  - shows: "2 tables and 3 figures"
    makes: report.docx
    code: |
      import pandas as pd
      from docx import Document
      from docx.shared import Inches

      report = Document()
      report.add_heading("Orders in 2025", 0)
      for title, name in [("Revenue", "revenue.csv"), ("What sells more units", "effects.csv")]:
          report.add_heading(title, 1)
          data = pd.read_csv(name)
          table = report.add_table(0, len(data.columns))
          for values in [data.columns, *data.values]:
              for cell, value in zip(table.add_row().cells, values):
                  cell.text = str(value)
      for name in ["monthly.png", "correlations.png", "trend.png"]:
          report.add_picture(name, width=Inches(5))
      report.save("report.docx")
      print(len(report.tables), "tables and", len(report.inline_shapes), "figures")
