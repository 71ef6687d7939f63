import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { calcPrice } from "@pydantic/genai-prices";
import { afterAll, beforeAll, expect, test } from "vitest";
import { costOf, lookUp, modelsOf } from "../../../capabilities/model/catalogue.ts";
import { writeCatalogue } from "../../../scripts/catalogue.mjs";

const dist = mkdtempSync(join(tmpdir(), "mwk-catalogue-"));
const folder = join(dist, "catalogue");
beforeAll(() => writeCatalogue(dist));
afterAll(() => rmSync(dist, { recursive: true }));

test.each(["anthropic", "openai", "google", "deepseek", "groq", "mistral", "xai", "openrouter"])(
  "no request to %s costs less than the price library says, in any tier",
  async (provider) => {
    let exact = 0;
    const names = await modelsOf(provider, folder);
    for (const name of names) {
      const { price } = await lookUp(provider, name, folder);
      for (const prompt of price ? [5000, 200_000, 200_001, 500_000] : []) {
        const usage = { input: prompt - 3000, output: 700, cacheRead: 2000, cacheWrite: 1000 };
        const theirs = calcPrice(
          { input_tokens: prompt, output_tokens: 700, cache_read_tokens: 2000, cache_write_tokens: 1000 },
          name,
          { providerId: provider === "xai" ? "x-ai" : provider },
        ).total_price;
        const excess = costOf(price, usage) - theirs;
        expect(excess, `${name} at ${prompt}`).toBeGreaterThan(-1e-9);
        if (excess < 1e-9) exact++;
      }
    }
    // DeepSeek's prices depend on the hour, and the highest is counted.
    expect(exact).toBeGreaterThan(provider === "deepseek" ? 0 : names.length * 2);
  },
);

test("a dated name finds its model, and an unknown one has no price", async () => {
  expect(await lookUp("anthropic", "Claude-Haiku-4-5-20251001", folder)).toMatchObject({
    contextWindow: 200_000,
    maxOutput: 64_000,
  });
  expect(await lookUp("anthropic", "nonesuch", folder)).toEqual({});
  expect(await lookUp("ollama", "gpt-5", folder)).toEqual({});
});

test("web searches are billed", async () => {
  const { price } = await lookUp("anthropic", "claude-sonnet-4-5", folder);
  expect(costOf(price, { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, searches: 3 })).toBeCloseTo(0.03);
});

test("every default model has a price", async () => {
  for (const plugin of ["anthropic", "openai", "google", "compatible"])
    for (const { name, defaultModel } of JSON.parse(readFileSync(`manifests/${plugin}.json`, "utf8")).providers)
      if (defaultModel) expect((await lookUp(name, defaultModel, folder)).price?.input, name).toBeGreaterThan(0);
});
