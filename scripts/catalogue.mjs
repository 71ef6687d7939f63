// Boils @pydantic/genai-prices down to one small table for each provider. Loading the package itself
// would add tens of milliseconds before the first request.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { waitForUpdate } from "@pydantic/genai-prices";

/** mwk's name for a provider, and the package's. */
const PROVIDERS = {
  anthropic: "anthropic",
  openai: "openai",
  google: "google",
  deepseek: "deepseek",
  openrouter: "openrouter",
  groq: "groq",
  mistral: "mistral",
  xai: "x-ai",
};
const NOT_FOR_CHAT =
  /embed|whisper|tts|audio|image|realtime|transcribe|moderation|ocr|voice|voxtral|orpheus|guard|live|davinci|^ft:|\.ft-|^(ada|babbage|curie)$/;

/** The package has no output limits. Messages requires one, and refuses one that is too high. */
const MAX_OUTPUT = [
  [/claude-(2|v1|3-(haiku|opus|sonnet))/, 4096],
  [/claude-3[-.]5/, 8192],
  [/claude-opus-4([-.][01])?$/, 32000],
  [/claude-/, 64000],
  [/gpt-4o/, 16384],
  [/gpt-4\.1/, 32768],
];
const BLIND = /^(.*\/)?(gpt-3\.5|gpt-oss|o[13]-mini|deepseek-(chat|reasoner|r1|v3)|codestral|llama-3\.[13])/;

export async function writeCatalogue(distFolder) {
  const folder = join(distFolder, "catalogue");
  mkdirSync(folder, { recursive: true });
  // With no update started, this gives the bundled data and uses no network.
  const providers = await waitForUpdate();
  for (const [name, id] of Object.entries(PROVIDERS)) {
    const rows = providers
      .find((provider) => provider.id === id)
      .models.map((model) => ({
        name: model.id,
        listed: !model.deprecated && !NOT_FOR_CHAT.test(model.id) && !(name === "google" && /^claude/.test(model.id)),
        match: model.match,
        info: {
          contextWindow: model.context_window,
          maxOutput: MAX_OUTPUT.find(([pattern]) => pattern.test(model.id))?.[1],
          vision: BLIND.test(model.id) ? false : undefined,
          price: priceOf(model),
        },
      }));
    writeFileSync(join(folder, `${name}.json`), JSON.stringify(rows));
  }
}

/** Where the price depends on the hour, or is about to change, the highest counts. */
function priceOf(model) {
  const periods = Array.isArray(model.prices) ? model.prices : [model];
  const current = periods.findLastIndex(
    ({ constraint }) => !constraint || new Date(constraint.start_date) <= new Date(),
  );
  const sheets = periods.slice(Math.max(current, 0)).map(({ prices }) => prices);
  // An empty sheet means free. One that charges for anything but tokens cannot be counted.
  const byTokens = (sheet) => sheet.input_mtok !== undefined && sheet.requests_kcount === undefined;
  if (!sheets.every((sheet) => byTokens(sheet) || Object.keys(sheet).length === 0)) return undefined;

  const at = (promptTokens) => {
    const rate = (value) => value?.tiers?.findLast(({ start }) => promptTokens > start)?.price ?? value?.base ?? value;
    const highest = (pick) => Math.max(...sheets.map((sheet) => rate(pick(sheet)) ?? 0));
    return {
      input: highest((sheet) => sheet.input_mtok),
      output: Math.max(
        highest((sheet) => sheet.output_mtok),
        highest((sheet) => sheet.output_reasoning_mtok),
      ),
      cacheRead: highest((sheet) => sheet.cache_read_mtok ?? sheet.input_mtok),
      cacheWrite: highest((sheet) => sheet.cache_write_mtok ?? sheet.input_mtok),
    };
  };
  const starts = sheets.flatMap(Object.values).flatMap((value) => value?.tiers?.map(({ start }) => start) ?? []);
  const shorter = [...new Set(starts)].sort((a, b) => a - b).map((upTo) => ({ upTo, ...at(upTo) }));
  const search = Math.max(...sheets.map((sheet) => sheet.web_searches_kcount ?? 0)) / 1000;
  return { ...at(Infinity), ...(shorter.length > 0 && { shorter }), ...(search > 0 && { search }) };
}
