import type { BanKind, CapabilityName } from "../names.ts";

/** Narrows a capability. A field that is absent does not restrict. */
export interface Scope {
  /** Globs, relative to the project. */
  paths?: string[];
  /** `https://host[:port]`, where the host may start with `*.`. */
  origins?: string[];
  /** The words that a command must start with. */
  prefixes?: string[];
  tools?: string[];
  budgetUsd?: number;
}

/** What a caller passes down to all that runs on its behalf. It only ever takes away. */
export interface Ceiling extends Scope {
  readOnly?: boolean;
  /** Capabilities that nothing below may use. */
  without?: CapabilityName[];
}

export interface Ban {
  kind: BanKind;
  /** A path ban is a glob or path, relative to the project or absolute. */
  value: string;
}

export interface PolicyView {
  bans: (Ban & { suspended: boolean })[];
  plugins: { name: string; bundled: boolean; held: CapabilityName[]; revoked: CapabilityName[] }[];
  /** Standing answers and pinned content, such as `host:example.org:443`. */
  rules: { key: string; reach: "session" | "project" | "everywhere" }[];
}

export interface PolicyOperations {
  "policy.view": { result: PolicyView };
  /** `warning` says when git history holds a copy of the path. */
  "policy.forbid": { args: Ban; result: { warning?: string } };
  /** Asks the person to lift a ban until the session ends. */
  "policy.suspend": { args: Ban };
  /** Asks the person to trust this content in this project, unless they already do. */
  "policy.trust": { args: { subject: string; content: string } };
  /** The calling plugin's entry under `plugins` in the user's and the project's config. The latter is untrusted. */
  "policy.settings": { result: { user?: unknown; project?: unknown } };
  // The rest needs `approve`.
  "policy.unforbid": { args: Ban };
  "policy.grant": { args: { plugin: string; capability?: CapabilityName; granted: boolean; scope?: Scope } };
  "policy.forget": { args: { key: string } };
  /** Saves a provider's key in the home folder. */
  "policy.login": { args: { provider: string; key: string } };
  /** Makes a front end the one that `mwk` starts. */
  "policy.frontend": { args: { name: string } };
}
