import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { ADMIN_KEY } from "../../support/stack.ts";

const EXECUTABLE_NAMES = ["chromium", "chromium-browser", "google-chrome"];
const UI_TIMEOUT_MS = 20_000;

function isExecutable(file: string) {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** No browser is ever downloaded. */
export const CHROMIUM =
  process.env.CHROMIUM_PATH ||
  EXECUTABLE_NAMES.flatMap((name) =>
    (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, name)),
  ).find(isExecutable);

if (!CHROMIUM && process.env.CI)
  throw new Error("CI must run the browser tests: put chromium on PATH, or set CHROMIUM_PATH.");

export const PHONE_OPTIONS = { viewport: { width: 375, height: 740 }, hasTouch: true };

function launchBrowser() {
  return chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
}

/** Each page fails its test if it breaks the content security policy, throws, or sends a cross-origin request. */
export async function useBrowser(url: string) {
  const browser = await launchBrowser();
  afterAll(() => browser.close());

  async function openPage(route = "", options: BrowserContextOptions = {}) {
    const page = await browser.newPage(options);
    page.setDefaultTimeout(UI_TIMEOUT_MS);
    const errors: string[] = [];
    page.on("pageerror", (error) => errors.push(String(error)));
    page.on("request", (request) => request.url().startsWith(`${url}/`) || errors.push(request.url()));
    await page.exposeFunction("recordViolation", (directive: string) => errors.push(directive));
    await page.addInitScript(
      `addEventListener("securitypolicyviolation", (event) => recordViolation(event.violatedDirective))`,
    );
    onTestFinished(async () => {
      await page.close();
      expect(errors).toEqual([]);
    });
    await page.goto(`${url}/console#/${route}`);
    return page;
  }

  async function openSignedInPage(route = "", options?: BrowserContextOptions) {
    const page = await openPage(route, options);
    await signIn(page);
    return page;
  }
  return { openPage, openSignedInPage };
}

export async function signIn(page: Page, key = ADMIN_KEY) {
  await page.getByLabel("Admin key").fill(key);
  await page.keyboard.press("Enter");
}

export function getButton(within: Page | Locator, name: string) {
  return within.getByRole("button", { name, exact: true });
}

/** Clicks the button `${verb} ${subject}`, and confirms its dialog. */
export async function confirmAction(page: Page, verb: string, subject: string) {
  await getButton(page, `${verb} ${subject}`).click();
  await getButton(page.getByRole("dialog"), verb).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Polls the text of `locator` until the assertion passes or times out. */
export function expectText(locator: Locator) {
  return expect.poll(async () => (await locator.allTextContents()).join("\n"), { timeout: UI_TIMEOUT_MS });
}
