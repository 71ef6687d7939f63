import { inspect } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { CAPABILITIES, MODES } from "../../capabilities/names.ts";
import { hashFacts } from "../../kernel/approvals.ts";
import { RunBudget } from "../../kernel/budget.ts";
import { judge } from "../../kernel/guard.ts";
import { grantedScopes } from "../../kernel/registry.ts";
import { Secret } from "../../kernel/secret.ts";
import { carries, narrow, TokenTable } from "../../kernel/token.ts";

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 20270102, numRuns: 1000 });
const names = Object.keys(CAPABILITIES);
const some = (values) => fc.option(fc.subarray(values), { nil: undefined });
const key = fc.constantFrom(undefined, "a", "b");
const verdict = fc.record({
  decision: fc.constantFrom("allow", "ask", "deny"),
  rule: fc.constant("r"),
  reason: fc.constant(""),
  standing: key,
});
const ceiling = fc.record({ readOnly: fc.boolean(), tools: some(["x", "y"]), without: some(names) });
const situation = fc.record({
  capability: fc.constantFrom(...names),
  verdicts: fc.array(verdict, { maxLength: 3 }),
  mode: fc.constantFrom(...MODES),
  rules: fc.subarray(["a", "b"]),
  ceilings: fc.array(ceiling, { maxLength: 2 }),
  held: fc.boolean(),
});

function decide({ capability, verdicts, mode, rules, ceilings, held }) {
  const action = { capability, rules: () => verdicts, within: (_, { tools }) => tools?.includes("x") ?? true };
  const scopes = (name) => (held && carries({ ceilings }, name) ? ceilings : undefined);
  return judge(
    action,
    null,
    { mode, bans: [] },
    { plugin: "p", ceilings, scopes, hasRule: (one) => rules.includes(one) },
  );
}
const strictness = (given) => ["allow", "ask", "deny"].indexOf(decide(given).decision);

test("no standing rule or mode releases a denial, or a capability that is not held", () =>
  check(situation, (given) => {
    if (!given.held || given.verdicts.some(({ decision }) => decision === "deny"))
      expect(decide(given).decision).toBe("deny");
  }));

test("architect denies every mutation, and sentinel allows none and offers no standing rule", () =>
  check(situation, (given) => {
    const { decision, standing } = decide(given);
    if (given.mode === "sentinel" && decision === "ask") expect(standing).toBeUndefined();
    if (!CAPABILITIES[given.capability].mutates || given.mode === "auto") return;
    expect(given.mode === "architect" ? ["deny"] : ["ask", "deny"]).toContain(decision);
  }));

test("another verdict or ceiling never loosens the decision", () =>
  check(situation, verdict, ceiling, (given, extra, lower) => {
    expect(strictness({ ...given, verdicts: [extra, ...given.verdicts] })).toBeGreaterThanOrEqual(strictness(given));
    expect(strictness({ ...given, ceilings: [...given.ceilings, lower] })).toBeGreaterThanOrEqual(strictness(given));
  }));

test("a token carries no more than every narrowing above it allows", () =>
  check(
    fc.array(fc.record({ ceiling: fc.option(ceiling, { nil: undefined }), needs: some(names) }), { minLength: 1 }),
    (steps) => {
      const last = steps.reduce((caller, step) => narrow(caller, {}, step), { ceilings: [], context: {} });
      expect(last.ceilings).toEqual(steps.flatMap((step) => step.ceiling ?? []));
      for (const name of names.filter((one) => carries(last, one))) {
        expect(steps.some((step) => step.ceiling?.without?.includes(name))).toBe(false);
        expect(steps.at(-1).needs ?? names).toContain(name);
      }
    },
  ));

test("a grant never adds to the manifest, and an installed plugin cannot approve by default", () =>
  check(fc.subarray(names), fc.dictionary(fc.constantFrom(...names), fc.constantFrom(false, {})), (asked, grants) => {
    const plugin = {
      installed: {},
      manifest: { name: "p", capabilities: Object.fromEntries(asked.map((name) => [name, {}])) },
    };
    const held = names.filter((name) => grantedScopes(plugin, name, { grants: { p: grants } }));
    expect(held).toEqual(asked.filter((name) => grants[name] ?? name !== "approve"));
  }));

test("a token is worth nothing on another channel, or once it has ended", () => {
  const [mine, yours] = [new TokenTable(), new TokenTable()];
  const token = mine.issue({}, []);
  expect(mine.find(token.id)).toBe(token);
  expect(() => yours.find(token.id)).toThrow("never issued");
  token.end();
  expect(() => mine.find(token.id)).toThrow("expired");
  expect(token.lifetime.signal.aborted).toBe(true);
});

test("shares of a budget cannot together pass it", () => {
  const whole = new RunBudget({ steps: 3 });
  const [first, second] = [whole.child({ steps: 2 }), whole.child({ steps: 2 })];
  first.charge({ steps: 2 });
  expect([
    first.overrun({ steps: 1 }).budget,
    second.overrun({ steps: 1 }),
    second.overrun({ steps: 2 }).budget,
  ]).toEqual([first, undefined, whole]);
});

test("an approval's hash is SHA-256 over the canonical form of its facts", () => {
  expect(hashFacts({ b: 2, c: undefined, a: 1 })).toBe(
    "43258cff783fe7036d8a43033f830adfc60ec037382473548ac742b888292777",
  );
  expect(() => hashFacts({ a: "\ud800" })).toThrow("well-formed");
});

test("a key cannot be printed or serialised, and is zeroed when dropped", () => {
  const secret = new Secret("hunter2");
  expect(`${secret} ${inspect(secret, { showHidden: true })} ${inspect(structuredClone(secret))}`).not.toContain(
    "hunter2",
  );
  expect(() => JSON.stringify({ secret })).toThrow();
  secret.drop();
  expect(secret.expose()).toBe("\0".repeat(7));
});
