// Secrets that can be told by their look. Every quantifier is bounded or consumed once, so time stays linear.

export interface Span {
  start: number;
  end: number;
  placeholder: string;
}

export const placeholderFor = (label: string): string => `[redacted:${label}]`;

export const hasPlaceholder = (text: string): boolean => /\[redacted:[\w.-]{1,40}\]/.test(text);

const SWITCH = /[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])/g;

/** Random text switches between digits, capitals and small letters at four characters in ten; names seldom do. */
function switchesOften(run: string): boolean {
  const switches = run.length - run.replace(SWITCH, "").length;
  return switches >= Math.max(3, run.length * (run.length >= 32 ? 0.16 : 0.22));
}

/** Whether some stretch of it looks generated rather than written. */
export function looksRandom(text: string): boolean {
  const isHex = (run: string) => /\d/.test(run) && /[a-f]/i.test(run);
  if (text.match(/[\da-f]{12,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi)?.some(isHex)) return true;
  if (text.match(/[A-Za-z\d]{16,}/g)?.some((run) => run.split(/\d+/).length > 2)) return true;
  return [/[A-Za-z\d]{12,}/g, /[\w+/-]{16,}/g].some((runs) => text.match(runs)?.some(switchesOften));
}

const TOKEN = new RegExp(
  String.raw`\b(?:${[
    String.raw`sk-(?:ant|proj|svcacct|admin|or)-[\w-]{24,512}`,
    String.raw`(?:sk-|gsk_|xai-|hf_|npm_|gh[pousr]_|whsec_|shpat_|dop_v1_)[A-Za-z\d]{30,512}`,
    String.raw`[sr]k_live_[A-Za-z\d]{20,512}`,
    String.raw`(?:github_pat_|glpat-|pypi-AgE|GOCSPX-|ya29\.|xox[abeprs]-|AGE-SECRET-KEY-1)[\w-]{20,512}`,
    String.raw`A[KS]IA[A-Z\d]{16}\b`,
    String.raw`AIza[\w-]{35}`,
    String.raw`SG\.[\w-]{22}\.[\w-]{43}`,
  ].join("|")})`,
  "g",
);
const MADE_UP = /EXAMPLE|x{8}|X{8}|your[-_]/;

function findTokens(text: string, spans: Span[]): void {
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (!MADE_UP.test(token))
      spans.push({ start: index, end: index + token.length, placeholder: placeholderFor("token") });
  }
}

const WEB_TOKEN = /\.eyJ[\w-]{10,}\.([\w-]{32,})/g;

/** Only the signature makes a JSON web token a credential, so its claims stay readable. */
function findWebTokens(text: string, spans: Span[]): void {
  if (!text.includes(".eyJ")) return;
  for (const { 0: token, 1: signature = "", index } of text.matchAll(WEB_TOKEN)) {
    const end = index + token.length;
    spans.push({ start: end - signature.length, end, placeholder: placeholderFor("signature") });
  }
}

const USERINFO = /:\/\/([^\s:/@"'`<>[\]\x7f-\uffff]{0,256})(?::([^\s/"'`<>\x7f-\uffff]{1,512}))?@([\w.-]{0,256})/y;
const TEMPLATE = /^(?:\$[\w(]+\)?$|%[sv(]|[*x.]+$|\[)|[{}]|\[redacted:/;
const STOCK_PASSWORD = /^(?:my|your|db)?[-_]?(?:pass(?:word|wd)?|pwd?|secret|token|test|changeme|x-oauth-basic)$/i;
const STOCK_HOST = /^(?:[^.]*|127\.0\.0\.1|(?:.*\.)?example\.(?:com|org|net))$/;

function findUrlCredentials(text: string, spans: Span[]): void {
  if (!text.includes("@")) return;
  for (let at = text.indexOf("://"); at >= 0; at = text.indexOf("://", at + 3)) {
    USERINFO.lastIndex = at;
    const [, user, password, host = ""] = USERINFO.exec(text) ?? [];
    if (user === undefined) continue;
    const start = at + 3;
    const placeholder = placeholderFor("url-credential");
    if (user.length >= 20 && looksRandom(user)) spans.push({ start, end: start + user.length, placeholder });
    if (!password || TEMPLATE.test(password) || STOCK_PASSWORD.test(password)) continue;
    if (password === user || (/^[a-z_-]{1,15}$/i.test(password) && STOCK_HOST.test(host))) continue;
    spans.push({ start: start + user.length + 1, end: start + user.length + 1 + password.length, placeholder });
  }
}

export const BLOCK_START = "-----BEGIN ";
export const BLOCK_END = "-----END";
export const MAX_BLOCK = 16_384;
const KEY_HEADER = /-----BEGIN [A-Z\d ]{0,24}PRIVATE KEY(?: BLOCK)?-----/y;
const BLOCK_PART = /-----(?:END|BEGIN )|\\[nr]|[A-Za-z\d+/=]+/g;
/** Room for a cipher's header lines, or for what grep puts before a line. */
const MAX_GAP = 256;

/** Line by line, so that line numbers hold, and source that only mentions a header is left alone. */
function findPrivateKeys(text: string, spans: Span[]): void {
  for (let at = text.indexOf(BLOCK_START); at >= 0; at = text.indexOf(BLOCK_START, at + 1)) {
    KEY_HEADER.lastIndex = at;
    if (!KEY_HEADER.test(text)) continue;
    let last = KEY_HEADER.lastIndex;
    let afterFullLine = false;
    BLOCK_PART.lastIndex = last;
    for (let part = BLOCK_PART.exec(text); part; part = BLOCK_PART.exec(text)) {
      const { 0: run, index: start } = part;
      if (run[0] === "-" || start - last > MAX_GAP || start - at > MAX_BLOCK) break;
      const isBody = run.length >= 60 || (run.length >= 16 && looksRandom(run));
      // A key's last line may be of any length. Line numbers and the marks of a diff are not it.
      const isTail = afterFullLine && /[^\d+]/.test(run) && /^[\s\\"']?$/.test(text.charAt(start + run.length));
      if (!isBody && !isTail) continue;
      last = start + run.length;
      afterFullLine = run.length >= 60;
      spans.push({ start, end: last, placeholder: placeholderFor("private-key") });
    }
  }
}

export function findShapes(text: string, spans: Span[]): void {
  findTokens(text, spans);
  findWebTokens(text, spans);
  findUrlCredentials(text, spans);
  findPrivateKeys(text, spans);
}
