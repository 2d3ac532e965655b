// Opens a URL in Chromium, clicks each selector in turn, and prints what the
// page shows at first and after each click.
// Usage: node visit.cjs CHROMIUM URL SCREENSHOT [SELECTOR...]
const { chromium } = require("playwright-core");

const [executablePath, url, screenshot, ...clicks] = process.argv.slice(2);

(async () => {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const page = await browser.newPage({
    viewport: { width: Number(process.env.WIDTH ?? 1200), height: 600 },
    colorScheme: process.env.SCHEME ?? "light",
  });
  page.setDefaultTimeout(120000);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin === new URL(url).origin || problems.push(request.url()));

  const views = [];
  async function look() {
    await page.waitForSelector('main[aria-busy="false"]');
    views.push(await page.evaluate(() => {
      const texts = (selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent);
      return {
        Text: document.body.innerText,
        Figures: texts(".figures strong"),
        Tenants: texts("#tenants .legend .name"),
        Models: texts("#models .legend .name"),
        Agents: texts("#conversations a"),
        Trips: texts("#trips .badge"),
        Steps: texts("#steps tbody td:nth-child(2) > .name"),
        Looping: texts("#steps tr.loop td:nth-child(2) > .name"),
        Bars: document.querySelectorAll("#tenants .stack div").length,
        Hacked: "hacked" in window || document.querySelector("main img, main script") !== null,
        Overflows: document.documentElement.scrollWidth > innerWidth,
      };
    }));
  }
  await page.goto(url);
  await look();
  if (screenshot) await page.screenshot({ path: screenshot, fullPage: true });
  for (const selector of clicks) {
    await page.evaluate(() => { window.changed = new Promise((done) => addEventListener("hashchange", () => done())); });
    await page.click(selector);
    await page.evaluate(() => window.changed);
    await look();
  }
  console.log(JSON.stringify({ Problems: problems, Views: views }));
  await browser.close();
})();
