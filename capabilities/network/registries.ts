// Private registries: the proxy adds the person's token, which never enters the sandbox.
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { SecureContext } from "node:tls";
import { readText, writeAtomic } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { authorityOf, type Destination } from "../../sandbox/network/upstream.ts";
import type { Credential, Host } from "../host.ts";
import { parseEntry } from "./hosts.ts";

const SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

export class Registries {
  private readonly entries: (Credential & Destination)[];
  private context?: SecureContext;
  private bundle?: string;

  constructor(private readonly host: Host) {
    this.entries = Object.entries(host.settings.user.registries ?? {}).map(([entry, { secret, prefix }]) => {
      const to = parseEntry(entry);
      if (!to || to.host.startsWith("*"))
        throw new MwkError("config", `"${entry}" under "registries" is not a host. Write it as HOST or HOST:PORT.`);
      const { origin } = new URL(`${/^\s*http:/i.test(entry) ? "http" : "https"}://${authorityOf(to)}`);
      return { ...to, origin, name: secret, header: "authorization", prefix: prefix ?? "Bearer " };
    });
  }

  /** Writes the authorities that the sandbox must trust, and returns that file. Undefined if none has to be added. */
  async prepare(): Promise<string | undefined> {
    const hosts = this.entries.filter(({ origin }) => origin.startsWith("https:")).map(({ host }) => host);
    if (hosts.length === 0) return undefined;
    const [{ certify }, tls] = await Promise.all([import("../../sandbox/network/authority.ts"), import("node:tls")]);
    // Through a proxy, npm checks the certificate of a bare address against the name "localhost".
    const { authority, cert, key } = await certify([...hosts, "localhost"]);
    this.context = tls.createSecureContext({ cert, key });
    const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = this.host.env;
    const files = [...new Set([...SYSTEM_BUNDLES, SSL_CERT_FILE, NODE_EXTRA_CA_CERTS])];
    const text = [...tls.rootCertificates, ...files.map((path) => path && readText(path)), authority].join("\n");
    // Only certificates: a file of the user's may also hold a key.
    const certificates = new Set(text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g));
    this.bundle = join(this.host.project.state, "network", `${randomUUID()}.pem`);
    writeAtomic(this.bundle, `${[...certificates].join("\n")}\n`);
    return this.bundle;
  }

  certificate({ host, port }: Destination): SecureContext | undefined {
    const isRegistry = this.entries.some((one) => one.host === host && one.port === port && /^https:/.test(one.origin));
    return isRegistry ? this.context : undefined;
  }

  /** Only for reading: publishing under the person's name is theirs to do. */
  credentials(method: string, url: URL): Record<string, string> {
    if (method !== "GET" && method !== "HEAD") return {};
    return Object.assign({}, ...this.entries.map((entry) => this.host.vault.header(entry, url)));
  }

  close(): void {
    if (this.bundle) rmSync(this.bundle, { force: true });
  }
}
