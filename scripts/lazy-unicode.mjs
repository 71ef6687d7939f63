// pi-tui builds its Unicode tables as it loads, which is a third of the time to the first prompt.
// This build step has it build each on first use.
import { readFileSync } from "node:fs";

const CHANGES = [
  [/^const segmenter = .*$/m, 'import { segmenter } from "./plugins/frontends/tui/terminal/graphemes.ts";'],
  [/^const (rgiEmojiRegex|zeroWidthRegex) = (.*);$/gm, "const $1 = { test: (text) => $2.test(text) };"],
];

export const lazyUnicode = (root) => ({
  name: "lazy-unicode",
  setup(build) {
    build.onLoad({ filter: /pi-tui[\\/]dist[\\/]utils\.js$/ }, ({ path }) => {
      const contents = CHANGES.reduce(
        (source, [pattern, replacement]) => {
          if (source.search(pattern) < 0) throw new Error(`pi-tui no longer has ${pattern}. Update lazy-unicode.mjs.`);
          return source.replace(pattern, replacement);
        },
        readFileSync(path, "utf8"),
      );
      return { contents, resolveDir: root };
    });
  },
});
