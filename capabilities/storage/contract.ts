/** Text by key, private to one plugin in one project. */
export interface StorageOperations {
  "storage.get": { args: { key: string }; result: { value?: string } };
  /** No value removes the key. */
  "storage.set": { args: { key: string; value?: string } };
  "storage.keys": { result: string[] };
}
