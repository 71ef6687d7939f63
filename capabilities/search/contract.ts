/** Both leave out what git ignores, secrets, forbidden paths and other assistants' data. */
export interface SearchOperations {
  "search.grep": {
    args: { pattern: string; path?: string; glob?: string; limit?: number };
    result: { matches: { path: string; line: number; text: string }[]; truncated: boolean };
  };
  "search.glob": {
    args: { pattern: string; path?: string; limit?: number };
    result: { paths: string[]; truncated: boolean };
  };
}
