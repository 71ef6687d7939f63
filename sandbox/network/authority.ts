// A certificate authority for one sandbox. Its key is dropped once it has signed for the private registries.
import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;

/** All in PEM form. */
export async function certify(hosts: string[]): Promise<{ authority: string; cert: string; key: string }> {
  const x509 = await import("@peculiar/x509");
  const generate = () => webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const [signer, holder] = await Promise.all([generate(), generate()]);
  const shared = {
    issuer: "CN=mwk sandbox",
    signingKey: signer.privateKey,
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + 365 * DAY_MS),
  };
  const authority = await x509.X509CertificateGenerator.create({
    ...shared,
    subject: shared.issuer,
    publicKey: signer.publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(signer.publicKey),
    ],
  });
  const leaf = await x509.X509CertificateGenerator.create({
    ...shared,
    subject: "CN=private registry",
    publicKey: holder.publicKey,
    extensions: [
      new x509.SubjectAlternativeNameExtension(
        hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }) as const),
      ),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      await x509.AuthorityKeyIdentifierExtension.create(signer.publicKey),
    ],
  });
  const key = String(KeyObject.from(holder.privateKey).export({ type: "pkcs8", format: "pem" }));
  return { authority: authority.toString(), cert: leaf.toString(), key };
}
