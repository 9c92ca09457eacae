import type { Construct } from "constructs";
import * as z from "zod/mini";
import { fixedText, reference } from "../../validation/props.js";
import type { Draft } from "../draft.js";
import type { Ref } from "../reference.js";
import { defineKind, Resource, type ResourceProps } from "../resource.js";
import { nameSet, parseCertificate } from "./lowering.js";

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

const KIND = defineKind({
  kind: "certificate",
  scope: "server",
  without: ["config"],
  required: { certificate: fixedText },
  props: { type: z.enum(["client", "metrics"]), projects: z.array(reference("project")) },
});

/** A certificate in the server's trust store. The server knows it by its fingerprint; `name` is only a label. */
export class TrustedCertificate extends Resource<TrustedCertificateProps> {
  declare readonly kind: "certificate";

  constructor(scope: Construct, id: string, props: TrustedCertificateProps) {
    super(scope, id, props, KIND);
  }

  protected render(draft: Draft, props: TrustedCertificateProps): void {
    const certificate = parseCertificate(draft, props.certificate);
    if (!certificate) return;
    draft.spec.name = draft.name;
    draft.name = certificate.fingerprint256.replaceAll(":", "").toLowerCase();
    draft.spec.certificate = certificate.toString();
    draft.spec.type = props.type ?? "client";
    draft.spec.restricted = props.projects !== undefined;
    draft.spec.projects = nameSet(draft, "project", props.projects ?? [], "projects");
  }
}
