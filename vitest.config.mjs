import { defineConfig } from "vitest/config";

const suite = (name, include, exclude = [], testTimeout = 30_000) => ({
  test: { name, include, exclude: ["test/fixtures/**", ...exclude], testTimeout, hookTimeout: testTimeout },
});

/** The default reporter counts skips without saying why. */
const skipReasons = {
  onTestCaseResult(test) {
    const { state, note } = test.result();
    if (state === "skipped" && !process.argv.includes("-t"))
      console.log(`skipped: ${test.name}${note ? `: ${note}` : ""}`);
  },
};

export default defineConfig({
  test: {
    maxWorkers: 3,
    reporters: ["default", skipReasons],
    projects: [
      suite("core", ["test/**/*.test.ts"], ["**/*.full.test.ts", "**/*.live.test.ts"]),
      suite("full", ["test/**/*.full.test.ts"], [], 180_000),
      suite("live", ["test/**/*.live.test.ts"], [], 900_000),
    ],
  },
});
