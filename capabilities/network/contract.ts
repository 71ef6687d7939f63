export interface NetworkOperations {
  /** One HTTP request. Each redirect is judged like a new one. `secret` names one of the manifest's to add. */
  "network.request": {
    args: { url: string; method?: string; headers?: Record<string, string>; body?: Uint8Array; secret?: string };
    result: { url: string; status: number; headers: Record<string, string>; body: Uint8Array };
  };
}
