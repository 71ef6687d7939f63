import { isAbsolute, join } from "node:path";
import picomatch from "picomatch";
import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import { absolutePath } from "../files/pin.ts";
import { notFound, pathSchema, planAt } from "../files/place.ts";
import { type Place, readRules, shownPath } from "../files/rules.ts";
import { sieveOf } from "../files/sieve.ts";
import { type Family, type Operation, plain } from "../operation.ts";
import { workspaceOf } from "../workspace.ts";
import type { SearchOperations } from "./contract.ts";
import { nextChanges, quietMoment } from "./feed.ts";
import { grep } from "./grep.ts";
import { leadsIn } from "./walk.ts";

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
        const leads = place.type === "file" ? [pin.path] : await leadsIn(call, pin.path, ["--files"], wanted);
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

const changes = plain<"search.changes">(
  "files.read",
  z.object({
    feed: z.string().check(z.regex(/^[\w-]{1,40}$/)),
    extensions: z.array(z.string().check(z.regex(/^\w{1,20}$/))).check(z.minLength(1), z.maxLength(100)),
    cursor: z.optional(z.int()),
    skipExisting: z.optional(z.boolean()),
  }),
  nextChanges,
);

const permitted = plain<"search.permitted">(
  "files.read",
  z.object({ paths: z.array(pathSchema).check(z.maxLength(2000)) }),
  async ({ paths }, call) => {
    await workspaceOf(call.host).sync();
    const sieve = sieveOf(call);
    return paths.filter((path) => sieve.use(absolutePath(path, call.host.project), () => true));
  },
);

export default {
  "search.grep": grepOperation,
  "search.glob": globOperation,
  "search.changes": changes,
  "search.permitted": permitted,
  "search.quiet": plain<"search.quiet">("files.read", z.object({}), (_, call) => quietMoment(call)),
} satisfies Family<SearchOperations>;
