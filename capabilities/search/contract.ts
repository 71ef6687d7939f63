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
  /**
   * The next few of the project's files that have one of `extensions`: first all of them, then those that change.
   * Pass the last result's `cursor` to go on; without one, the feed of that name starts again. A file without `bytes`
   * is gone, hidden or over 512 KiB. `left` counts those still waiting. Make one call at a time.
   */
  "search.changes": {
    args: { feed: string; extensions: string[]; cursor?: number; skipExisting?: boolean };
    result: { files: { path: string; bytes?: Uint8Array; isNew: boolean }[]; cursor: number; left: number };
  };
  /** Those of `paths` that the caller could read now without anyone being asked: for results from an index. */
  "search.permitted": { args: { paths: string[] }; result: string[] };
  /** Returns when no step has begun or ended just now. Indexing in the background waits for it before each batch. */
  "search.quiet": object;
}
