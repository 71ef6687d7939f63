// How programs in the sandbox learn of the proxy.

/** Above the range that Linux hands out by itself, and far from where development servers listen. */
export const PROXY_PORT = 61128;

const all = (names: string[], value: string) => Object.fromEntries(names.map((name) => [name, value]));

export function proxyVariables(): Record<string, string> {
  const java = ["http", "https"].map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${PROXY_PORT}`);
  const standard = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
  const tools = ["npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];
  return {
    ...all([...standard, ...tools], `http://127.0.0.1:${PROXY_PORT}`),
    ...all(["no_proxy", "NO_PROXY", "npm_config_noproxy"], "localhost,.localhost,127.0.0.1,::1,0.0.0.0"),
    ...all(["GRADLE_OPTS", "MAVEN_OPTS"], java.join(" ")),
  };
}

export function trustVariables(bundle: string): Record<string, string> {
  const general = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];
  return all([...general, "npm_config_cafile", "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"], bundle);
}
