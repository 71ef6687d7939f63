// Context windows and prices, from the tables that scripts/catalogue.mjs writes at build time.
import { readFileSync } from "node:fs";
import type { MatchLogic } from "@pydantic/genai-prices";
import { systemCode } from "../../sandbox/errors.ts";
import { builtFile } from "../../sandbox/paths.ts";
import type { ModelInfo, Price, Usage } from "./contract.ts";

interface Row {
  name: string;
  /** It is current, and made for chat. */
  listed: boolean;
  match: MatchLogic;
  info: Partial<ModelInfo>;
}

/** Empty for a model that the catalogue lacks. */
export async function lookUp(provider: string, name: string, folder?: string): Promise<Partial<ModelInfo>> {
  const wanted = name.toLowerCase();
  return tableOf(provider, folder).find(({ match }) => matches(match, wanted))?.info ?? {};
}

export async function modelsOf(provider: string, folder?: string): Promise<string[]> {
  return tableOf(provider, folder).flatMap(({ name, listed }) => (listed ? [name] : []));
}

/** US dollars for one request. Its whole prompt, cached or not, decides the tier. */
export function costOf(price: Price, usage: Usage): number {
  const prompt = usage.input + usage.cacheRead + usage.cacheWrite;
  const rates = price.shorter?.find(({ upTo }) => prompt <= upTo) ?? price;
  const kinds = ["input", "output", "cacheRead", "cacheWrite"] as const;
  const tokens = kinds.reduce((sum, kind) => sum + usage[kind] * rates[kind], 0);
  return tokens / 1e6 + (usage.searches ?? 0) * (price.search ?? 0);
}

function tableOf(provider: string, folder = builtFile("catalogue")): Row[] {
  if (!/^[a-z0-9-]+$/.test(provider)) return [];
  try {
    return JSON.parse(readFileSync(`${folder}/${provider}.json`, "utf8"));
  } catch (error) {
    if (systemCode(error) === "ENOENT") return [];
    throw error;
  }
}

function matches(rule: MatchLogic, name: string): boolean {
  if ("or" in rule) return rule.or.some((each) => matches(each, name));
  if ("and" in rule) return rule.and.every((each) => matches(each, name));
  if ("equals" in rule) return name === rule.equals.toLowerCase();
  if ("starts_with" in rule) return name.startsWith(rule.starts_with.toLowerCase());
  if ("ends_with" in rule) return name.endsWith(rule.ends_with.toLowerCase());
  if ("contains" in rule) return name.includes(rule.contains.toLowerCase());
  return new RegExp(rule.regex).test(name);
}
