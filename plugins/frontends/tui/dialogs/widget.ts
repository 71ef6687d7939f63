import { decodePrintableKey } from "@earendil-works/pi-tui/dist/keys.js";
import { isPaste, pasted } from "../terminal/keys.ts";

/** The part of a dialog that takes keys. */
export interface Widget {
  rows(width: number, height: number): string[];
  /** Returns the keys, this one included, that turned out to be ordinary typing. */
  handleKey(key: string): string[];
}

/** The text that a key or a paste stands for, if any. */
export function typed(key: string): string | undefined {
  if (isPaste(key)) return pasted(key);
  return decodePrintableKey(key) ?? (key >= " " && key !== "\x7f" ? key : undefined);
}
