export interface LeaseOperations {
  /** A token like the caller's that outlives its call, until the session ends or it is revoked. */
  "lease.open": { result: { token: string } };
  /** Ends the lease whose token makes this call, and every call under it. */
  "lease.close": object;
}
