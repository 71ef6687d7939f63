// `${NAME}` in a definition stands for a secret that was saved for that one server. The environment is never read.
import { MwkError } from "../../sandbox/errors.ts";
import type { Host } from "../host.ts";
import { serverSecretName } from "../servers/names.ts";
import type { Server } from "./definitions.ts";

export const PLUGIN = "mcp";
export const SECRET_NAME = /KEY|TOKEN|SECRET|PASSW|AUTH|CREDENTIAL|COOKIE/i;
export const REFERENCE = /\$\{(?:env:|input:)?([\w-]+)(?::-([^}]*))?\}/g;

/** A remote server's secrets belong to its origin too, so a changed URL does not take them along. */
export function vaultName({ id, definition: { url } }: Server, variable: string): string {
  return serverSecretName(PLUGIN, url ? `${id} ${URL.parse(url)?.origin}` : id, variable.replaceAll("-", "_"));
}

export interface Wanted {
  /** What it is saved under: for a local server, the variable that it fills. */
  variable: string;
  /** What the definition calls it. */
  reference: string;
  isOptional: boolean;
}

export function wantedSecrets({ definition: { env = {}, headers = {}, oauth, url } }: Server): Wanted[] {
  const within = (text: string, variable?: string) =>
    [...text.matchAll(REFERENCE)].map(([, reference = "", fallback]) => {
      return { variable: variable ?? reference, reference, isOptional: fallback !== undefined };
    });
  return url
    ? [...Object.values(headers), oauth?.clientSecret ?? ""].flatMap((text) => within(text))
    : Object.entries(env).flatMap(([variable, text]) => within(text, variable).slice(0, 1));
}

export const isSaved = (host: Host, server: Server, variable: string): boolean =>
  host.vault.source(vaultName(server, variable)) === "home";

export const missingSecret = ({ name }: Server, variable: string): MwkError =>
  new MwkError(
    "config",
    `The ${name} MCP server needs its ${variable}. The person can save it with: mwk mcp login ${name}`,
  );

/** A remote server's header or client secret, with its references filled in. */
export function filled(host: Host, server: Server, text: string): string {
  return text.replace(REFERENCE, (_, variable: string, fallback?: string) => {
    const value = host.vault.reveal(vaultName(server, variable)) ?? fallback;
    if (value === undefined) throw missingSecret(server, variable);
    return value;
  });
}
