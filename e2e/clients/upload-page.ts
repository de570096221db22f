// Uses an upload link and download links as a person would, in Chromium, and prints what it saw as JSON.
//
// Usage: node upload-page.ts '{"chromium": PATH, "uploads": [{"url": URL, "files": [PATH]}], "visit": [URL]}'

import { launch, type Browser } from "puppeteer-core";

interface Upload {
  url: string;
  files: string[];
}

interface Plan {
  chromium: string;
  uploads: Upload[];
  visit: string[];
}

/** Chooses the files on the page, and gives its text once each has an answer. */
async function upload(browser: Browser, { url, files }: Upload): Promise<unknown> {
  const page = await browser.newPage();
  await page.goto(url);
  const input = await page.waitForSelector("input");
  await input?.uploadFile(...files);
  await page.waitForFunction(`document.querySelectorAll(".done, .failed").length === ${String(files.length)}`);
  return page.evaluate("document.body.innerText");
}

/** Follows a link, and says what the browser made of it. */
async function visit(browser: Browser, url: string): Promise<unknown> {
  const page = await browser.newPage();
  try {
    await page.goto(url);
  } catch (error) {
    // This is how a navigation that turns into a download ends.
    if (String(error).includes("net::ERR_ABORTED")) return "download";
    throw error;
  }
  return page.evaluate("({ origin, width: document.images[0]?.naturalWidth, text: document.body.innerText })");
}

const plan = JSON.parse(process.argv[2] ?? "") as Plan;
const browser = await launch({
  executablePath: plan.chromium,
  downloadBehavior: { policy: "deny" },
  args: [
    // Its own sandbox does not start as root. It loads only this test's pages, and can resolve no other host.
    "--no-sandbox",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});
try {
  const seen = { uploads: [] as unknown[], visit: [] as unknown[] };
  for (const each of plan.uploads) seen.uploads.push(await upload(browser, each));
  for (const url of plan.visit) seen.visit.push(await visit(browser, url));
  console.log(JSON.stringify(seen));
} finally {
  await browser.close();
}
