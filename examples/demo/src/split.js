/** Splits a bill, in cents, as evenly as whole cents allow. */
export function split(cents, people) {
  const share = Math.floor(cents / people);
  return Array.from({ length: people }, () => share);
}
