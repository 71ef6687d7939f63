/**
 * All leave out what git ignores, secrets, forbidden paths and other assistants' data.
 * A glob without a slash matches names at any depth. Paths in results are relative to the working folder, or
 * absolute if outside it, and sorted.
 */
export interface SearchOperations {
  /** `text` is redacted, and cut around the match if long. `tooLarge` names files that match but cannot be opened. */
  "search.grep": {
    args: { pattern: string; path?: string; glob?: string; limit?: number };
    result: { matches: { path: string; line: number; text: string }[]; truncated: boolean; tooLarge: string[] };
  };
  "search.glob": {
    args: { pattern: string; path?: string; limit?: number };
    result: { paths: string[]; truncated: boolean };
  };
}
