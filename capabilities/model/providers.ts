// Which plugin, address and key stand behind a model's name.
import { MwkError } from "../../sandbox/errors.ts";
import type { ModelInfo, ProviderInfo } from "../contract.ts";
import type { Call, Host, PluginInfo } from "../host.ts";
import type { ProviderManifest } from "../manifest.ts";
import { lookUp } from "./catalogue.ts";

export interface Provider {
  plugin: PluginInfo;
  manifest: ProviderManifest;
}

const createProviders = (host: Host): Provider[] =>
  host.plugins().flatMap((plugin) => (plugin.manifest.providers ?? []).map((manifest) => ({ plugin, manifest })));

const createLookUps = () => new Map<string, ReturnType<typeof lookUp>>();

export const providersOf = (host: Host): Provider[] => host.resources.use(createProviders);

export function findProvider(host: Host, name: string): Provider {
  const all = providersOf(host);
  const provider = all.find(({ manifest }) => manifest.name === name);
  if (provider) return provider;
  const names = all.map(({ manifest }) => manifest.name).join(", ");
  throw new MwkError("config", `There is no provider "${name}". A model is PROVIDER/ID, with one of: ${names}.`);
}

/** Only the shell and the user's own config can move a provider: the key goes wherever this points. */
function configuredUrl({ env, settings }: Host, { name, baseUrl, baseUrlVariable }: ProviderManifest) {
  return (baseUrlVariable && env[baseUrlVariable]?.trim()) || settings.user.providers?.[name]?.base_url || baseUrl;
}

export function baseUrlOf(host: Host, manifest: ProviderManifest): URL {
  const text = configuredUrl(host, manifest);
  const url = text && URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol)) return url;
  const setting = manifest.baseUrlVariable ?? `providers.${manifest.name}.base_url`;
  const problem = text ? "is not an http or https URL" : "is not set";
  throw new MwkError("config", `${setting} ${problem}. Set it to the server's address, like http://localhost:8080/v1`);
}

export function describeProvider(host: Host, { manifest }: Provider): ProviderInfo {
  const { name, title = name, key, defaultModel } = manifest;
  const url = configuredUrl(host, manifest);
  const hasKey = key !== undefined && host.vault.source(key.name) !== undefined;
  const keyless = !key || key.optional === true;
  const hasNoServer = !url && !manifest.baseUrlVariable;
  const isLoopback = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/i.test(url ?? "");
  // A gateway on this machine that takes a key may well be billed.
  const local = keyless && !hasKey && (isLoopback || hasNoServer);
  return { name, title, keyName: key?.name, defaultModel, local, ready: (hasKey || keyless) && (!!url || hasNoServer) };
}

/** The call's model, the session's, or the default of the first bundled provider that has a key. */
export function chosenModel({ host, session, context }: Call): string | undefined {
  const hasKey = ({ plugin, manifest: { key, defaultModel } }: Provider) =>
    !plugin.installed && defaultModel && key && host.vault.source(key.name);
  const chosen = context.model ?? session.model;
  const fallback = chosen ? undefined : providersOf(host).find(hasKey)?.manifest;
  return chosen ?? (fallback && `${fallback.name}/${fallback.defaultModel}`);
}

export async function findModel(call: Call, id = chosenModel(call)): Promise<{ provider: Provider; model: ModelInfo }> {
  const { host } = call;
  if (!id) {
    const keys = providersOf(host).flatMap(({ manifest }) => (manifest.defaultModel && manifest.key?.name) || []);
    const remedy = `Run "mwk login", set one of ${keys.join(", ")}, or name a local model with --model. "mwk demo" needs no key.`;
    throw new MwkError("config", `There is no API key. ${remedy}`);
  }
  const [, providerName = id, name] = /^([^/]+)\/(.+)$/.exec(id) ?? [];
  const provider = findProvider(host, providerName);
  if (!name) throw new MwkError("config", `"${id}" names no model. Write it as ${providerName}/ID.`);
  const { name: plugin, capabilities } = provider.plugin.manifest;
  if (capabilities.provider && !host.scopes(provider.plugin, "provider"))
    throw new MwkError("config", `${plugin} is revoked here. Choose another model, or run "mwk grant ${plugin}".`);
  const lookUps = host.resources.use(createLookUps);
  if (!lookUps.has(id)) lookUps.set(id, lookUp(providerName, name));
  const known = (await lookUps.get(id)) ?? {};
  const own = host.settings.user.models?.[id];
  const { input = 0, output = 0, cache_read = input, cache_write = input } = own?.price ?? {};
  const price =
    own?.price || describeProvider(host, provider).local
      ? { input, output, cacheRead: cache_read, cacheWrite: cache_write }
      : known.price;
  const model: ModelInfo = {
    ...known,
    id,
    provider: providerName,
    name,
    price,
    contextWindow: own?.context_window ?? known.contextWindow,
    maxOutput: own?.max_output ?? known.maxOutput,
    vision: own?.vision ?? known.vision,
  };
  return { provider, model };
}
