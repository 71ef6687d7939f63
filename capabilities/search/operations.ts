import { isAbsolute, join } from "node:path";
import picomatch from "picomatch";
import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import { notFound, pathSchema, planAt } from "../files/place.ts";
import { type Place, readRules, shownPath } from "../files/rules.ts";
import { sieveOf } from "../files/sieve.ts";
import type { Family, Operation } from "../operation.ts";
import type { SearchOperations } from "./contract.ts";
import { grep } from "./grep.ts";
import { walk } from "./walk.ts";

/** A `paths` scope narrows the results, not where a search may start. */
const searching = {
  capability: "files.read",
  rules: readRules,
  describe: ({ path }: Place) => `search ${path}`,
} as const;

const common = {
  pattern: pathSchema,
  path: z.optional(pathSchema),
  limit: z.optional(z.int().check(z.gte(1), z.lte(10_000))),
};

const grepOperation: Operation<"search.grep", Place> = {
  ...searching,
  args: z.object({ ...common, glob: z.optional(pathSchema) }),
  resolve: (args, call) =>
    planAt(call, args.path ?? ".", (place, { pin }) => ({
      facts: place,
      perform() {
        if (place.type === "missing") throw notFound(place.path, call);
        return grep(args, call, place, pin);
      },
    })),
};

const globOperation: Operation<"search.glob", Place> = {
  ...searching,
  args: z.object(common),
  resolve({ pattern, path = ".", limit = 200 }, call) {
    // The folders that a pattern starts with are where to search, which also opens an ignored one.
    const { base, glob, negated } = picomatch.scan(pattern, { unescape: true });
    const hasBase = base !== "" && !negated && pattern.includes("/");
    const start = !hasBase ? path : isAbsolute(base) || base.startsWith("~") ? base : join(path, base);
    return planAt(call, start, (place, { pin }) => ({
      facts: place,
      async perform() {
        if (place.type === "missing") throw notFound(place.path, call);
        if (place.type === "file" && (glob || !hasBase))
          throw new MwkError("invalid", `${place.path} is a file. Name a folder to search.`);
        const wanted = hasBase ? `./${glob || "**"}` : pattern;
        const leads = place.type === "file" ? [pin.path] : await walk(call, pin, ["--files"], wanted);
        const sieve = sieveOf(call, place);
        const paths: string[] = [];
        for (const lead of leads) {
          if (!sieve.use(lead, () => true)) continue;
          if (paths.length === limit) return { paths, truncated: true };
          paths.push(call.host.redactor.text(shownPath(lead, call.host.project)));
        }
        return { paths, truncated: false };
      },
    }));
  },
};

export default { "search.grep": grepOperation, "search.glob": globOperation } satisfies Family<SearchOperations>;
