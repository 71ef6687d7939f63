import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import type { ArgsOf, Ban, PolicyOperations, PolicyView } from "../contract.ts";
import type { Call } from "../host.ts";
import { findProvider } from "../model/providers.ts";
import { BAN_KINDS, type CapabilityName } from "../names.ts";
import { ask, type Family, type Operation, plain } from "../operation.ts";
import { capabilitySchema, scopeSchema } from "../scope.ts";
import { addBan, existingBan, removeBan, sameBan } from "./bans.ts";

const ban = z.object({ kind: z.enum(BAN_KINDS), value: z.string().check(z.trim(), z.minLength(1), z.maxLength(1000)) });

/** A change of policy. The journal keeps its arguments. */
function change<Name extends keyof PolicyOperations, Args = Parameters<Operation<Name>["resolve"]>[0]>(
  capability: Operation["capability"],
  args: Operation<Name>["args"],
  describe: (args: Args) => string,
  perform: Parameters<typeof plain<Name>>[2],
): Operation<Name, Args> {
  return {
    capability,
    args,
    describe,
    resolve: (given, call) => ({ facts: given as Args, perform: () => perform(given, call) }),
  };
}

function view({ host, session }: Call): PolicyView {
  const { settings } = host;
  return {
    bans: settings.bans.map((one) => ({ ...one, suspended: session.suspendedBans.some(sameBan(one)) })),
    plugins: host.plugins().map((plugin) => {
      const requested = Object.keys(plugin.manifest.capabilities) as CapabilityName[];
      const held = requested.filter((capability) => host.scopes(plugin, capability));
      const revoked = requested.filter((capability) => !held.includes(capability));
      return { name: plugin.manifest.name, bundled: !plugin.installed, held, revoked };
    }),
    rules: [
      ...[...session.rules].map((key) => ({ key, reach: "session" as const })),
      ...settings.decisions.rules.map((key) => ({ key, reach: "project" as const })),
      ...settings.everywhere.map((key) => ({ key, reach: "everywhere" as const })),
    ],
  };
}

function grant({ plugin: name, capability: only, granted, scope = {} }: ArgsOf<"policy.grant">, { host }: Call): void {
  const plugin = host.plugins().find(({ manifest }) => manifest.name === name);
  if (!plugin) throw new MwkError("config", `There is no plugin "${name}". "mwk plugin list" shows them.`);
  const requested = Object.keys(plugin.manifest.capabilities) as CapabilityName[];
  if (only && !requested.includes(only))
    throw new MwkError("config", `${name} does not ask for "${only}". It asks for: ${requested.join(", ")}.`);
  // Full authority is never part of "everything" for installed code.
  const all = requested.filter((capability) => !(granted && plugin.installed && capability === "approve"));
  host.settings.decide((decisions) => {
    const { grants, off = [] } = decisions;
    if (granted || !only) decisions.off = [...off.filter((other) => other !== name), ...(granted ? [] : [name])];
    grants[name] = {
      ...grants[name],
      ...Object.fromEntries((only ? [only] : all).map((one) => [one, granted && scope])),
    };
  });
}

const suspend: Operation<"policy.suspend", Ban> = {
  capability: ["person", "session"],
  args: ban,
  rules: () => [ask("ban", "The person forbade this. The ban would return with the next session.")],
  describe: ({ kind, value }) => `suspend the ban on the ${kind} ${value} for this session`,
  resolve(args, { host, session }) {
    const facts = existingBan(host, args);
    return { facts, perform: () => void session.suspendedBans.push(facts) };
  },
};

const trust: Operation<"policy.trust", { owner: string; subject: string; hash: string }> = {
  capability: "person",
  args: z.object({ subject: z.string().check(z.maxLength(200)), content: z.string().check(z.maxLength(1_000_000)) }),
  rules: ({ owner, hash }) => [ask("trust", "It is new, or has changed.", { pin: `trust:${owner}:${hash}` })],
  describe: ({ subject }) => `trust ${subject}`,
  resolve: ({ subject, content }, call) => ({
    facts: { owner: call.plugin.manifest.name, subject, hash: sha256(JSON.stringify([subject, content])) },
    detail: () => ({ kind: "text", text: content }),
    perform() {},
  }),
};

export default {
  "policy.view": plain<"policy.view">("session", z.object({}), (_, call) => view(call)),
  "policy.settings": plain<"policy.settings">(["storage", "person"], z.object({}), (_, { host, plugin }) => {
    const [user, project] = [host.settings.user, host.settings.project].map(({ plugins = {} }) =>
      Object.hasOwn(plugins, plugin.manifest.name) ? plugins[plugin.manifest.name] : undefined,
    );
    return host.redacted({ user, project });
  }),
  "policy.suspend": suspend,
  "policy.trust": trust,
  "policy.forbid": change<"policy.forbid">("session", ban, ({ kind, value }) => `forbid the ${kind} ${value}`, addBan),
  "policy.unforbid": change<"policy.unforbid">(
    "approve",
    ban,
    ({ kind, value }) => `remove the ban on the ${kind} ${value}`,
    removeBan,
  ),
  "policy.grant": change<"policy.grant">(
    "approve",
    z.object({
      plugin: z.string(),
      capability: z.optional(capabilitySchema),
      granted: z.boolean(),
      scope: z.optional(scopeSchema),
    }),
    ({ plugin, capability = "everything", granted }) => `${granted ? "grant" : "revoke"} ${capability} for ${plugin}`,
    grant,
  ),
  "policy.forget": change<"policy.forget">(
    "approve",
    z.object({ key: z.string() }),
    ({ key }) => `remove the rule ${key}`,
    ({ key }, call) => {
      const { settings } = call.host;
      if (!view(call).rules.some((rule) => rule.key === key))
        throw new MwkError("config", `There is no rule "${key}". "mwk grants" lists them.`);
      const without = (rules: string[]) => rules.filter((rule) => rule !== key);
      call.session.rules.delete(key);
      settings.decideEverywhere(without);
      settings.decide((decisions) => Object.assign(decisions, { rules: without(decisions.rules) }));
    },
  ),
  "policy.login": plain<"policy.login">(
    "approve",
    z.object({ provider: z.string(), key: z.string().check(z.trim(), z.minLength(1), z.maxLength(10_000)) }),
    ({ provider, key }, { host }) => {
      const name = findProvider(host, provider).manifest.key?.name;
      if (!name) throw new MwkError("config", `${provider} needs no key.`);
      host.vault.save(name, key);
    },
  ),
  "policy.frontend": plain<"policy.frontend">("approve", z.object({ name: z.string() }), ({ name }, { host }) => {
    if (!host.plugins().some(({ manifest }) => manifest.frontend && manifest.name === name))
      throw new MwkError("config", `There is no front end "${name}". "mwk plugin list" shows them.`);
    return host.settings.configure(["ui"], name);
  }),
} satisfies Family<PolicyOperations>;
