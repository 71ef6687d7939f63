// OAuth for one remote server. The flows are the MCP library's; the tokens stay in the vault.
import { createPrivateKey, randomUUID } from "node:crypto";
import type { FetchLike, OAuthClientProvider, OAuthDiscoveryState } from "@modelcontextprotocol/client";
import { MwkError } from "../../sandbox/errors.ts";
import type { Host } from "../host.ts";
import { requireFormat } from "../validate.ts";
import type { Server } from "./definitions.ts";
import { filled, vaultName } from "./secrets.ts";

export const LOGIN_VARIABLE = "MWK_OAUTH";

type Given<Method extends keyof OAuthClientProvider> = Parameters<
  Extract<OAuthClientProvider[Method], (...args: never[]) => unknown>
>[0];

interface Saved {
  format: 1;
  client?: Given<"saveClientInformation">;
  tokens?: Given<"saveTokens">;
  /** From the server's last challenges: where it describes its login, and every scope that it has asked for. */
  metadataUrl?: string;
  scope?: string;
  /** The server's origin, and those that the person has allowed for its login. */
  origins: string[];
}

/** The person's side of a login. `visit` returns the query that their browser brings back to `redirectUrl`. */
export interface Browser {
  redirectUrl: string;
  visit(url: URL, state: string): Promise<URLSearchParams>;
}

/** A refresh token may work only once, so requests that are refused together share one renewal. */
const createRenewals = () => new Map<string, Promise<boolean>>();

export class Login {
  private readonly key: string;
  private readonly url: string;
  private saved: Saved;

  constructor(
    private readonly host: Host,
    private readonly server: Server,
    private readonly fetchFor: (origins: string[]) => FetchLike,
  ) {
    this.key = vaultName(server, LOGIN_VARIABLE);
    this.url = server.definition.url ?? "";
    this.saved = this.load();
  }

  /** Whether the server has ever asked for a login. */
  get isWanted(): boolean {
    return this.host.vault.source(this.key) !== undefined;
  }

  header(): Record<string, string> {
    return this.saved.tokens ? { authorization: `Bearer ${this.saved.tokens.access_token}` } : {};
  }

  /** Notes what the server asks for, and if `mayRetry`, gets a new token where that takes no person. */
  async renew(challenge: string, mayRetry: boolean): Promise<boolean> {
    const library = await import("@modelcontextprotocol/client");
    const renewals = this.host.resources.use(createRenewals);
    await renewals.get(this.key);
    const refused = this.saved.tokens?.access_token;
    this.saved = this.load();
    if (mayRetry && this.saved.tokens && this.saved.tokens.access_token !== refused) return true;
    const headers = { "www-authenticate": challenge };
    const { resourceMetadataUrl, scope } = library.extractWWWAuthenticateParams(new Response(null, { headers }));
    const scopes = scope && [this.saved.scope, this.saved.tokens?.scope, scope].flatMap((all) => all?.split(" ") ?? []);
    this.save({
      metadataUrl: resourceMetadataUrl?.href ?? this.saved.metadataUrl,
      ...(scopes && { scope: [...new Set(scopes)].join(" ") }),
    });
    if (!mayRetry || !(this.saved.tokens?.refresh_token || this.isMachine)) return false;
    const renewal = renewals.get(this.key) ?? this.authorize().finally(() => renewals.delete(this.key));
    renewals.set(this.key, renewal);
    const isRenewed = await renewal;
    this.saved = this.load();
    return isRenewed;
  }

  /** False if it takes a browser and there is none. */
  async authorize(browser?: Browser): Promise<boolean> {
    const { auth, createPrivateKeyJwtAuth, discoverOAuthServerInfo } = await import("@modelcontextprotocol/client");
    const { clientId, clientSecret, scope: chosen } = this.server.definition.oauth ?? {};
    const secret = clientSecret && filled(this.host, this.server, clientSecret);
    const privateKey = secret?.includes("PRIVATE KEY") ? secret.replaceAll("\\n", "\n") : undefined;
    const redirectUrl = this.isMachine ? undefined : (browser?.redirectUrl ?? "http://127.0.0.1/callback");
    // A registration names the port of the login that made it.
    if (browser) Object.assign(this.saved, { client: undefined, tokens: undefined });
    const scope = chosen ?? this.saved.scope;
    const state = randomUUID();
    const flow: { page?: URL; verifier?: string; discovery?: OAuthDiscoveryState } = {};
    const provider: OAuthClientProvider = {
      redirectUrl,
      clientMetadata: {
        client_name: "mwk",
        redirect_uris: redirectUrl ? [redirectUrl] : [],
        grant_types: this.isMachine ? ["client_credentials"] : ["authorization_code", "refresh_token"],
      },
      state: () => state,
      clientInformation: () =>
        clientId
          ? { issuer: this.saved.client?.issuer, client_id: clientId, client_secret: privateKey ? undefined : secret }
          : this.saved.client,
      saveClientInformation: (client) => {
        if (clientId && client.client_id !== clientId)
          throw new MwkError("denied", `${this.server.name} now names another authorization server. Log in again.`);
        this.save({ client });
      },
      tokens: () => this.saved.tokens,
      saveTokens: (tokens) => this.save({ tokens }),
      invalidateCredentials: (what) => {
        if (what === "all" || what === "tokens") this.save({ tokens: undefined });
      },
      redirectToAuthorization: (page) => void Object.assign(flow, { page }),
      saveCodeVerifier: (verifier) => void Object.assign(flow, { verifier }),
      codeVerifier: () => flow.verifier ?? "",
      saveDiscoveryState: (discovery) => void Object.assign(flow, { discovery }),
      discoveryState: () => flow.discovery,
    };
    if (this.isMachine)
      provider.prepareTokenRequest = (asked = scope) =>
        new URLSearchParams({ grant_type: "client_credentials", ...(asked && { scope: asked }) });
    if (clientId && privateKey) {
      const alg = createPrivateKey(privateKey).asymmetricKeyType === "ec" ? "ES256" : "RS256";
      provider.addClientAuthentication = createPrivateKeyJwtAuth({
        issuer: clientId,
        subject: clientId,
        privateKey,
        alg,
      });
    }
    // The library takes a failed look-up for a missing page and guesses on; a refusal must end the flow instead.
    let refusal: unknown;
    const guarded = this.fetchFor(this.saved.origins);
    const fetchFn: FetchLike = (...request) =>
      (refusal ? Promise.reject(refusal) : guarded(...request)).catch((error) => {
        refusal = error;
        throw error;
      });
    const resourceMetadataUrl = this.saved.metadataUrl ? new URL(this.saved.metadataUrl) : undefined;
    const options = { serverUrl: this.url, scope, resourceMetadataUrl, fetchFn };
    // A server of the 2025-03-26 protocol is its own issuer, and may give that any path on its origin.
    const asOwnIssuer = async (error: { kind?: string }) => {
      if (error.kind !== "metadata") throw error;
      const found = await discoverOAuthServerInfo(this.url, { ...options, skipIssuerMetadataValidation: true });
      const issuer = URL.parse(found.authorizationServerMetadata?.issuer ?? "");
      if (found.resourceMetadata || issuer?.origin !== new URL(this.url).origin) throw error;
      flow.discovery = found;
      return auth(provider, options);
    };
    if ((await auth(provider, options).catch(asOwnIssuer)) === "AUTHORIZED") return true;
    if (refusal) throw refusal;
    if (!browser || !flow.page) return false;
    const query = await browser.visit(flow.page, state);
    const authorizationCode = query.get("code");
    if (!authorizationCode)
      throw new MwkError("denied", `The login was refused (${query.get("error") ?? "no code came back"}). Try again.`);
    return (
      (await auth(provider, { ...options, authorizationCode, iss: query.get("iss") ?? undefined })) === "AUTHORIZED"
    );
  }

  private get isMachine(): boolean {
    return this.server.definition.oauth?.grant === "client_credentials";
  }

  private load(): Saved {
    const text = this.host.vault.reveal(this.key);
    if (!text) return { format: 1, origins: [new URL(this.url).origin] };
    const saved: Saved = JSON.parse(Buffer.from(text, "base64url").toString());
    requireFormat(saved, `The login for ${this.server.name}`);
    this.conceal(saved);
    return saved;
  }

  private save(change: Partial<Saved>): void {
    this.conceal(Object.assign(this.saved, change));
    this.host.vault.save(this.key, Buffer.from(JSON.stringify(this.saved)).toString("base64url"));
  }

  private conceal({ tokens, client }: Saved): void {
    for (const secret of [tokens?.access_token, tokens?.refresh_token, client?.client_secret])
      if (secret) this.host.redactor.learn(secret, "token");
  }
}
