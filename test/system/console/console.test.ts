import type { Page } from "playwright-core";
import { afterAll, describe, expect, it } from "vitest";
import { Client } from "../../support/client.ts";
import { mockPausedStream, mockResponses } from "../../support/mock-responses.ts";
import { ADMIN_KEY, useGateway } from "../../support/stack.ts";
import { CHROMIUM, confirmAction, expectText, getButton, PHONE_OPTIONS, signIn, useBrowser } from "./browser.ts";
import { MODEL, misspellEveryNthCall, startFixture } from "./fixtures.ts";

const MARKUP = `<img src=x>/50% "R&D"?#`;
const LONG_NAME = "long".repeat(40);

if (!CHROMIUM) {
  console.warn("Skipping the console's browser tests: put chromium on PATH, or set CHROMIUM_PATH.");
  it.skip("the console in a browser (needs Chromium)");
} else describe("the console in a browser", defineBrowserTests);

/** They run in order on one gateway: the last test uses the data that the others created. */
async function defineBrowserTests() {
  const fixture = await startFixture();
  const { url, admin } = await useGateway(fixture.config);
  afterAll(fixture.close);
  const { openPage, openSignedInPage } = await useBrowser(url);
  const getAdminJson = async (path: string) => (await admin("GET", `/admin${path}`)).json();
  const getChatStatus = async (key: string) => (await new Client(url, key).post({ model: "kimi" })).status;
  const getRow = (page: Page, hasText: string) => page.getByRole("row").filter({ hasText });
  const getRegion = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
  const getFocusedElement = (page: Page) => page.locator(":focus");

  it("accepts only the admin key, and stores it only in sessionStorage", async () => {
    const page = await openPage("tenants");
    const readBrowserStorage = async () =>
      await page.evaluate("JSON.stringify([sessionStorage, localStorage, document.cookie])");
    await signIn(page, "wrong");
    await expectText(page.getByRole("alert")).toContain("Invalid admin key");
    await signIn(page, `“${ADMIN_KEY}”`);
    await expectText(page.getByRole("alert")).toContain("Copy it again");
    await signIn(page, ` ${ADMIN_KEY} `);
    await expectText(page.locator("h1")).toBe("Tenants");
    await page.reload();
    await expectText(page.locator("h1")).toBe("Tenants");
    expect(JSON.parse(await readBrowserStorage())).toEqual([{ "sluice-admin-key": ADMIN_KEY }, {}, ""]);
    await getButton(page, "Sign out").click();
    await page.getByLabel("Admin key").waitFor();
    expect(await readBrowserStorage()).not.toContain(ADMIN_KEY);
  });

  it("asks for the key again when the gateway's has changed", async () => {
    const page = await openPage();
    await page.evaluate(`sessionStorage.setItem("sluice-admin-key", "an-older-key")`);
    await page.reload();
    await expectText(page.getByRole("alert")).toContain("no longer valid");
  });

  it("shows empty states, and an error when the gateway is unreachable", async () => {
    const page = await openSignedInPage("usage?period=last-month");
    await expectText(page.locator("main")).toContain("No usage in this period");
    await page.context().setOffline(true);
    await page.getByRole("link", { name: "Rollouts" }).click();
    await expectText(page.getByRole("alert")).toContain("cannot be reached");
    await page.context().setOffline(false);
    await expectText(page.locator("main")).toContain("No samples yet");
    await page.goto(`${url}/console#/tenants?id=nobody`);
    await expectText(page.getByRole("alert")).toContain('There is no tenant "nobody"');
    await admin("POST", "/admin/tenants", { id: "nobody" });
    await getButton(page, "Try again").click();
    await expectText(page.locator("main")).toContain("No keys yet");
  });

  it("shows clusters by region and health, and drains one by keyboard alone", async () => {
    const page = await openSignedInPage();
    await expectText(getRegion(page, "america")).toContain("1 of 2 clusters ready");
    await expectText(getRow(page, "simulated-4")).toContain("failing");
    const isDrained = async () => (await getAdminJson("/clusters")).items[0].drained;
    const pressKeys = async (...keys: string[]) => {
      for (const key of keys) await page.keyboard.press(key);
    };

    await pressKeys("Tab", "Tab");
    expect(await getFocusedElement(page).getAttribute("aria-label")).toBe("Drain simulated-1");
    expect(await getFocusedElement(page).evaluate((element) => getComputedStyle(element).outlineStyle)).toBe("solid");
    await pressKeys("Enter");
    await expectText(getFocusedElement(page)).toBe("Cancel");
    await pressKeys("Escape");
    await page.locator("dialog").waitFor({ state: "detached" });
    expect(await isDrained()).toBe(false);

    await pressKeys("Enter");
    await expectText(getFocusedElement(page)).toBe("Cancel");
    await pressKeys("Tab", "Enter");
    await expectText(getFocusedElement(page)).toBe("Undrain");
    expect(await isDrained()).toBe(true);
    await confirmAction(page, "Undrain", "simulated-1");
    expect(await isDrained()).toBe(false);
  });

  it("takes a tenant with markup for a name from creation to revocation", async () => {
    const page = await openSignedInPage("tenants");
    await getButton(page, "New tenant").click();
    const dialog = page.getByRole("dialog");
    await dialog.getByLabel("Id", { exact: true }).fill(MARKUP);
    await dialog.getByLabel("US dollars per month").fill("1,5");
    await getButton(dialog, "Create").click();
    await expectText(dialog.getByRole("alert")).toContain("US dollars per month: expected a number");
    await dialog.getByLabel("US dollars per month").fill("$1,500");
    await dialog.getByLabel("Models").fill("kimo");
    await getButton(dialog, "Create").click();
    await expectText(dialog.getByRole("alert")).toContain("kimo");
    await dialog.getByLabel("Models").fill(" kimi, ");
    await getButton(dialog, "Create").click();
    await expectText(page.locator("h1")).toBe(MARKUP);
    const { policy } = await getAdminJson(`/tenants/${encodeURIComponent(MARKUP)}`);
    expect(policy).toMatchObject({ models: ["kimi"], limits: { monthlyUsd: 1500 } });

    await getButton(page, "New API key").click();
    await dialog.getByLabel("Name").fill("production");
    await page.keyboard.press("Enter");
    const key = await page.getByLabel("API key", { exact: true }).inputValue();
    await expectText(getRow(page, "production")).toContain("active");
    expect(await getFocusedElement(page).inputValue()).toBe(key);
    await getButton(page, "Done").click();
    await page.getByLabel("API key", { exact: true }).waitFor({ state: "detached" });
    await expectText(getFocusedElement(page)).toBe("New API key");
    expect(await getChatStatus(key)).toBe(200);

    await confirmAction(page, "Suspend", MARKUP);
    expect(await getChatStatus(key)).toBe(403);
    await confirmAction(page, "Resume", MARKUP);
    await confirmAction(page, "Revoke", "production");
    await expectText(getRow(page, "production")).toContain("revoked");
    expect(await getChatStatus(key)).toBe(401);
    expect(await page.locator("main img").count()).toBe(0);
  });

  it("sums usage over every page of tenants", async () => {
    const ids = [...Array.from({ length: 100 }, (_, index) => `filler-${index}`), LONG_NAME];
    await Promise.all(ids.map((id) => admin("POST", "/admin/tenants", { id })));
    const { key } = await (await admin("POST", `/admin/tenants/${LONG_NAME}/keys`, {})).json();
    await Promise.all([fixture.sendConversations(url, 2, "kimi"), fixture.sendConversations(url, 3, "kimi", key)]);
    const first = await getAdminJson("/usage");
    const second = await getAdminJson(`/usage?cursor=${first.nextCursor}`);
    expect(second.requests).toBe(3);

    const page = await openSignedInPage("usage");
    const cost = `$${((first.nanoUsd + second.nanoUsd) / 1e9).toFixed(2)}`;
    await expectText(page.locator(".stats")).toMatch(`Requests${first.requests + 3} `);
    await expectText(page.locator(".stats")).toMatch(cost);
    await getRegion(page, "Cost by day").getByText("Show as a table").press("Enter");
    await expectText(page.getByRole("table", { name: "Cost by day" })).toContain(cost);
    await page.getByLabel("Group by").selectOption("Tenant");
    await expectText(getRow(page, LONG_NAME).locator("[data-title=Requests]")).toBe("3");

    await page.getByRole("link", { name: "Tenants" }).click();
    await page.getByRole("link", { name: "Next page" }).click();
    await page.getByRole("link", { name: LONG_NAME }).waitFor();
  });

  it("charts a rollout's arms with their bounds, and sends rollout commands", async () => {
    misspellEveryNthCall(fixture.stable, Infinity);
    misspellEveryNthCall(fixture.canary, 10);
    await fixture.sendConversations(url, 60);
    const page = await openSignedInPage("rollouts");
    const route = `/rollouts/${MODEL}`;
    const { reason, summary } = await getAdminJson(route);
    await expectText(getRegion(page, "Status")).toContain(reason);

    const stateByCommand = { Pause: "paused", Resume: "running", Promote: "promoted", "Roll back": "rolled-back" };
    for (const [verb, state] of Object.entries(stateByCommand)) {
      await confirmAction(page, verb, `${MODEL} 1017`);
      expect((await getAdminJson(route)).state).toBe(state);
    }
    await expectText(getRegion(page, "Status")).toContain("rolled back by an operator");
    expect(await getRegion(page, "Status").getByRole("button").count()).toBe(0);

    await getRegion(page, "Error rate").getByText("Show as a table").click();
    const upper = summary.stable.upper.toLocaleString("en", { style: "percent", maximumFractionDigits: 2 });
    await expectText(page.getByRole("table", { name: "Error rate" })).toContain(`0% (0% to ${upper})`);
    await expectText(getRegion(page, "Share of conversations")).toContain("New 1017 0%");
  });

  it("runs a playground request, and shows reasoning, answer and calls beside the raw text", async () => {
    const calls = [{ name: "get_weather", arguments: '{"city": "Oslo"}' }];
    mockResponses(fixture.canary, "deepseek-v4", { reasoning: "Look it up.", content: MARKUP, calls });
    const page = await openSignedInPage("playground");
    await page.getByLabel("Version").selectOption("1017");
    await page.getByLabel("Thinking").selectOption("On");
    await page.getByLabel("Tenant", { exact: true }).fill("acme");
    await page.getByLabel("Message").fill("Weather in Oslo?");
    await page.getByLabel("Tools").fill("[{");
    await getButton(page, "Run").click();
    await expectText(page.getByRole("alert")).toContain("Tools: invalid JSON");
    await page.getByLabel("Tools").fill("");
    await getButton(page, "Add an example tool").click();
    await page.getByLabel("Message").press("Control+Enter");

    const expectSectionText = (name: string) => expectText(getRegion(page, name).locator("pre"));
    await expectText(getRegion(page, "Response").getByRole("status")).toBe("done");
    await expectSectionText("Reasoning").toBe("Look it up.");
    await expectSectionText("Answer").toBe(MARKUP);
    await expectSectionText("Call to get_weather").toMatch(/^\{"city": ?"Oslo"\}$/);
    await expectSectionText("Raw prompt").toBe(fixture.canary.calls.at(-1).prompt);
    await expectSectionText("Raw output").toContain(`Look it up.</think>${MARKUP}`);
    await expectText(page.locator(".description-list")).toContain("simulated-2");

    await page.getByLabel("Tenant", { exact: true }).fill("ghost");
    await getButton(page, "Run").click();
    await expectText(page.getByRole("alert")).toContain('There is no tenant "ghost"');
  });

  it("shows a response as it streams, and stops it", async () => {
    const resume = mockPausedStream(fixture.stable, "So far ", "and no further.");
    const page = await openSignedInPage("playground");
    await page.getByLabel("Thinking").selectOption("Off");
    await page.getByLabel("Version").selectOption("0731");
    await page.getByLabel("Message").fill("Hi");
    await getButton(page, "Run").click();
    await expectText(getRegion(page, "Answer")).toContain("So far");
    await getButton(page, "Stop").click();
    await expectText(getRegion(page, "Response").getByRole("status")).toBe("stopped");
    resume();
    await expectText(getRegion(page, "Answer")).not.toContain("further");
  });

  it("fits a phone viewport in dark mode", async () => {
    const page = await openSignedInPage("", { ...PHONE_OPTIONS, colorScheme: "dark" });
    await page.getByRole("navigation", { name: "Views" }).waitFor();
    const expectedTextByRoute = {
      clusters: "simulated-4",
      "usage?by=tenant": "By tenant",
      tenants: "Next page",
      [`tenants?id=${LONG_NAME}`]: "Unnamed",
      rollouts: "Error rate",
      playground: "Nothing run yet",
    };
    for (const [route, expectedText] of Object.entries(expectedTextByRoute)) {
      await page.goto(`${url}/console#/${route}`);
      await page.getByText(expectedText).first().waitFor();
      expect(await page.evaluate("document.documentElement.scrollWidth"), route).toBe(375);
    }
    expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe("rgb(13, 19, 24)");
  });
}
