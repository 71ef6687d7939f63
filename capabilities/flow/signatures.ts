// A signed URL is a credential. Nodes pass it on without its signature, which only an HTTP request gets back.
import { isDistinctive, type Redactor } from "../../sandbox/secrets/redactor.ts";
import { hasPlaceholder, looksRandom, placeholderFor } from "../../sandbox/secrets/shapes.ts";
import { mapStrings } from "./template.ts";

const LABEL = "signature";
const LINK = /https?:\/\/[^\s"'<>\\`]+/gi;
/** A value ends before the punctuation of the sentence or the Markdown around it. */
const PARAMETER = /([?&](?:amp;)?)([\w.-]{1,60})=(\[redacted:[\w.-]+\][^&#)]*|[^&#)\]]*[^&#)\].,;])/g;
const SIGNING = /(^|[_.-])(sig|signature|hmac|jwt|token|credential|secret|password|api_?key)$/i;
/** These are as often a plain name or number. */
const MAYBE_SIGNING = /(^|[_.-])(key|auth|code|policy|s|hash)$|token|signature/i;

const isSigning = (name: string, value: string) =>
  SIGNING.test(name) ? value.length >= 8 : MAYBE_SIGNING.test(name) && (looksRandom(value) || hasPlaceholder(value));

function decoded(value: string): string {
  try {
    return decodeURIComponent(value);
  } catch {
    return value;
  }
}

/** It lives in memory only. */
export class Signatures {
  /** Whole URLs, by their form without a signature. Null where several have that form. */
  private readonly known = new Map<string, string | null>();
  private readonly labels = new Map<string, string>();
  private lastNumber = 1;

  constructor(private readonly redactor: Redactor) {}

  /** Text with no signature and no other secret in it. Each signature is remembered, and redacted from then on. */
  readonly hide = (text: string): string => {
    const unsigned = text.includes("=") ? text.replace(LINK, (link) => this.unsigned(link)) : text;
    return this.redactor.text(unsigned).toWellFormed();
  };

  hideIn<T>(value: T): T {
    return mapStrings(value, this.hide, this.hide) as T;
  }

  /** Learns the links in an HTTP answer, where JSON may have escaped them. */
  learnFrom(body: Uint8Array): void {
    const text = new TextDecoder().decode(body).replaceAll("\\/", "/").replaceAll("\\u0026", "&");
    for (const [link] of text.matchAll(LINK)) this.unsigned(link);
  }

  /** Undefined if it lacks a signature that this process never saw. Only the very same URL gets one back. */
  restore(url: string): string | undefined {
    const unsigned = this.unsigned(url);
    if (!hasPlaceholder(url) || !lacksSignature(unsigned)) return url;
    return this.known.get(keyOf(unsigned)) ?? undefined;
  }

  private unsigned(link: string): string {
    const fresh = new Set<string>();
    const under = (label: string) =>
      link.replace(PARAMETER, (all, mark, name, value) => {
        if (!isSigning(name, value) || lacksSignature(value)) return all;
        if (!hasPlaceholder(value) && !isDistinctive(value)) return all;
        if (!hasPlaceholder(value) && !this.labels.has(value)) fresh.add(value);
        return `${mark}${name}=${placeholderFor(this.labels.get(value) ?? label)}`;
      });
    let [label, unsigned] = [LABEL, under(LABEL)];
    if (unsigned === link) return link;
    // Links that differ only in their signatures must stay apart, or each would fetch what the last one names.
    if (fresh.size > 0 && this.known.has(keyOf(unsigned))) {
      label = `${LABEL}-${++this.lastNumber}`;
      unsigned = under(label);
    }
    for (const value of fresh) {
      this.labels.set(value, label);
      for (const form of [value, decoded(value)]) this.redactor.learn(form, label);
    }
    const [key, whole] = [keyOf(unsigned), keyOf(link)];
    if (!hasPlaceholder(link)) this.known.set(key, this.known.has(key) && this.known.get(key) !== whole ? null : whole);
    return unsigned;
  }
}

export const lacksSignature = (text: string): boolean => /\[redacted:signature(-\d+)?\]/.test(text);

const keyOf = (link: string) => link.replaceAll("&amp;", "&").replace(/[).,;]{1,3}$/, "");
