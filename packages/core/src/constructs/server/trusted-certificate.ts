import { X509Certificate } from "node:crypto";
import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import { fixedText } from "../props.js";
import type { Ref } from "../reference.js";
import type { ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

export interface TrustedCertificateProps extends Omit<ResourceProps, "config"> {
  /** The certificate, as PEM text. */
  readonly certificate: string;
  /**
   * Whether it may use the API, or only read metrics.
   * @default "client"
   */
  readonly type?: "client" | "metrics";
  /**
   * Restricts it to these projects. An empty list admits it to none.
   * @default it is not restricted
   */
  readonly projects?: readonly Ref<"project">[];
}

const KIND = defineKind(CATALOG.certificate, { without: ["config"], required: { certificate: fixedText } });

/**
 * A certificate in the server's trust store. The server knows it by its fingerprint; `name` is only a label.
 * @example
 * new TrustedCertificate(stack, "ci", { certificate: readFileSync("ci.crt", "utf8"), projects: ["staging"] });
 */
export class TrustedCertificate extends Resource<TrustedCertificateProps> {
  static override readonly is = kindTest<TrustedCertificate>(KIND);

  declare readonly kind: "certificate";

  constructor(scope: Construct, id: string, props: TrustedCertificateProps) {
    super(scope, id, props, KIND);
  }

  protected override render(builder: ResourceBuilder, props: TrustedCertificateProps): void {
    const certificate = parseCertificate(builder, props.certificate);
    if (!certificate) return;
    builder.spec.name = builder.name;
    builder.name = certificate.fingerprint256.replaceAll(":", "").toLowerCase();
    builder.spec.certificate = certificate.toString();
    builder.spec.restricted = props.projects !== undefined;
    super.render(builder, { ...props, projects: props.projects ?? [] });
  }
}

/** The first certificate in PEM text. Nothing else in the text, such as a private key, goes any further. */
export function parseCertificate(builder: ResourceBuilder, pem: string): X509Certificate | undefined {
  try {
    // Editors add byte-order marks, and template strings indent.
    return new X509Certificate(
      pem
        .split("\n")
        .map((line) => line.trim())
        .join("\n"),
    );
  } catch {
    const mend = 'Give the text that starts with "-----BEGIN CERTIFICATE-----", as in readFileSync(file, "utf8").';
    builder.error("certificate", "This is not a PEM certificate.", mend);
    return undefined;
  }
}
