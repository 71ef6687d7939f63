import { chmodSync, statSync } from "node:fs";
import { join } from "node:path";
import { parse } from "dotenv";
import type { Credential, Project, Settings, Vault } from "../capabilities/host.ts";
import { readText, withLock, writeAtomic } from "../sandbox/disk.ts";
import { MwkError } from "../sandbox/errors.ts";
import type { Redactor } from "../sandbox/secrets/redactor.ts";
import type { Environment } from "./home.ts";
import { Secret } from "./secret.ts";

const MAX_ENV_FILE_BYTES = 2 ** 20;

/** The secrets of one `.env` file, read again when it changes. */
class EnvFile {
  private secrets = new Map<string, Secret>();
  private stamp?: number;

  constructor(
    readonly path: string,
    private readonly keep: (name: string, value: string) => Secret | undefined,
  ) {}

  get(name: string): Secret | undefined {
    const stat = statSync(this.path, { throwIfNoEntry: false });
    if (stat?.ctimeMs !== this.stamp) {
      this.drop();
      this.stamp = stat?.ctimeMs;
      const text = stat?.isFile() && stat.size <= MAX_ENV_FILE_BYTES ? readText(this.path) : undefined;
      for (const [key, value] of Object.entries(parse(text ?? ""))) {
        const secret = value && this.keep(key, value);
        if (secret) this.secrets.set(key, secret);
      }
    }
    return this.secrets.get(name);
  }

  drop(): void {
    for (const secret of this.secrets.values()) secret.drop();
    this.secrets = new Map();
    this.stamp = undefined;
  }
}

/** Holds every key. First match wins: the shell, the home folder's `.env`, the project's. */
export class KeyVault implements Vault {
  private readonly shell = new Map<string, Secret>();
  private readonly home: EnvFile;
  private readonly project: EnvFile;

  /** Takes the providers' keys, `keyNames`, out of `env`. */
  constructor(
    env: Environment,
    keyNames: string[],
    where: Project,
    private readonly settings: Settings,
    redactor: Redactor,
  ) {
    const keep = (name: string, value: string) => {
      redactor.learn(value.trim(), name);
      return new Secret(value.trim());
    };
    const registryNames = Object.values(settings.user.registries ?? {}).map(({ secret }) => secret);
    for (const name of [...keyNames, ...registryNames]) {
      if (env[name]?.trim()) this.shell.set(name, keep(name, env[name]));
      delete env[name];
    }
    this.home = new EnvFile(join(where.home, ".env"), keep);
    this.project = new EnvFile(join(where.root, ".env"), (name, value) =>
      keyNames.includes(name) ? keep(name, value) : undefined,
    );
    if ((statSync(this.home.path, { throwIfNoEntry: false })?.mode ?? 0) & 0o077) chmodSync(this.home.path, 0o600);
    // Read now, so that the redactor knows them all from the start.
    this.home.get("");
  }

  source(name: string): ReturnType<Vault["source"]> {
    if (this.shell.has(name)) return "shell";
    if (this.home.get(name)) return "home";
    return this.project.get(name) && "project";
  }

  header({ name, origin, header, prefix = "" }: Credential, url: URL): Record<string, string> {
    if (url.origin !== origin) return {};
    const secret =
      this.shell.get(name) ??
      this.home.get(name) ??
      (this.settings.decisions.rules.includes(`project-key:${name}`) ? this.project.get(name) : undefined);
    return secret ? { [header.toLowerCase()]: prefix + secret.expose() } : {};
  }

  reveal(name: string): string | undefined {
    return this.home.get(name)?.expose();
  }

  save(name: string, value: string | undefined): void {
    const quote = ["'", "`"].find((mark) => !value?.includes(mark));
    if (!/^\w+$/.test(name) || !quote || /\p{Cc}/u.test(value ?? ""))
      throw new MwkError("invalid", "A secret is one line of text, named with letters, digits and underscores.");
    const { path } = this.home;
    withLock(path, () => {
      const others = (readText(path) ?? "").split(/\r?\n/).filter((line) => line && !(name in parse(line)));
      if (value) others.push(`${name}=${quote}${value}${quote}`);
      writeAtomic(path, `${others.join("\n")}\n`);
    });
    this.home.drop();
    this.home.get(name);
  }

  dispose(): void {
    for (const secret of [...this.shell.values(), this.home, this.project]) secret.drop();
  }
}
