// Turns a loaded page into text that holds none of the profile's credentials.
import type { Page } from "playwright-core";
import * as z from "zod/mini";
import { validate } from "../../../capabilities/validate.ts";
import { Redactor } from "../../../sandbox/secrets/redactor.ts";

const MAX_CHARACTERS = 2_000_000;
const MAX_LINKS = 300;
/** Storage also holds drafts and cached pages, which have to stay readable. */
const CREDENTIAL_KEY = /token|auth|secret|session|jwt|csrf|xsrf|key|password|credential/i;
const TOKEN = /[\w.~+/=-]{16,}/g;

/** It runs in the page, which can answer anything. */
const SNAPSHOT = `({
  title: document.title.slice(0, 500),
  text: (document.body ?? document.documentElement).innerText ?? document.documentElement.textContent,
  links: [...document.querySelectorAll("a[href]")].map((a) => [String(a.innerText ?? ""), String(a.href)]),
  stored: ["localStorage", "sessionStorage"].flatMap((name) => {
    try { return Object.entries(window[name]); } catch { return []; }
  }),
})`;
const pairs = z.array(z.tuple([z.string(), z.string()]));
const snapshotSchema = z.object({ title: z.string(), text: z.string(), links: pairs, stored: pairs });

function decoded(value: string): string {
  return new URLSearchParams(`v=${value.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("v") ?? value;
}

/** `earlier` are the cookies from before the page loaded, which it may have replaced. */
export async function extract(page: Page, origins: string[], earlier: { value: string }[]) {
  const { title, text, links, stored } = validate(snapshotSchema, await page.evaluate(SNAPSHOT), "Unreadable page");
  const redactor = new Redactor();
  for (const { value } of [...earlier, ...(await page.context().cookies())])
    for (const form of [value, decoded(value), ...(decoded(value).match(TOKEN) ?? [])]) redactor.learn(form, "cookie");
  for (const [key, value] of stored) {
    const fields = [...value.matchAll(/"([^"]{1,60})":\s*"([^"]*)"/g)].map(([, name = "", inner = ""]) => [
      name,
      inner,
    ]);
    for (const [name = "", held = ""] of [[key, value], ...fields])
      if (CREDENTIAL_KEY.test(name)) for (const token of held.match(TOKEN) ?? []) redactor.learn(token, "storage");
  }
  const clean = (raw: string, max: number) => redactor.text(raw).slice(0, max).toWellFormed();
  const ownLinks = links.filter(
    ([words, url]) => words.trim() && URL.canParse(url) && origins.includes(new URL(url).origin),
  );
  return {
    url: clean(page.url(), 8192),
    title: clean(title, 500),
    text: clean(text, MAX_CHARACTERS),
    links: [...new Map(ownLinks.map(([words, url]) => [url, words]))]
      .slice(0, MAX_LINKS)
      .map(([url, words]) => ({ text: clean(words.replace(/\s+/g, " ").trim(), 200), url: clean(url, 2000) })),
  };
}
