import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import Slugger from "github-slugger";
import { expect, it } from "vitest";
import { PAGES, parseTokens } from "./pages.ts";

const listRelativeLinks = (page: string): string[] =>
  parseTokens(page)
    .flatMap((token) => (token.type === "link" || token.type === "image" ? [token.href] : []))
    .filter((href) => !URL.canParse(href));

function listAnchors(page: string) {
  const slugger = new Slugger();
  return parseTokens(page).flatMap((token) => (token.type === "heading" ? [slugger.slug(token.text)] : []));
}

it.each(PAGES)("every relative link of %s resolves", (page) => {
  const broken = listRelativeLinks(page).filter((href) => {
    const [path, anchor] = href.split("#");
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(target) || (anchor !== undefined && !listAnchors(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

it("the README lists every page", () => {
  const links = listRelativeLinks("README.md");
  expect(PAGES.filter((page) => page !== "README.md" && !links.includes(page))).toEqual([]);
});
