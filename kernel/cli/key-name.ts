import type { Host } from "../../capabilities/host.ts";
import { findProvider } from "../../capabilities/model/providers.ts";
import { MwkError } from "../../sandbox/errors.ts";

/** The vault's name for a provider's key. A name in capitals stands for itself, as for a private registry. */
export function keyNameOf(host: Host, given: string): string {
  const name = /^[A-Z][A-Z0-9_]*$/.test(given) ? given : findProvider(host, given).manifest.key?.name;
  if (!name) throw new MwkError("config", `${given} needs no key.`);
  return name;
}
