import type { Construct } from "constructs";
import * as z from "zod/mini";
import { fixedText, reference } from "../../validation/props.js";
import type { Draft } from "../draft.js";
import type { Ref } from "../reference.js";
import { defineKind, Resource, type ResourceProps } from "../resource.js";
import { nameSet, parseCertificate } from "./lowering.js";

export interface AuthIdentityProps extends Omit<ResourceProps, "config" | "description"> {
  /**
   * How it proves who it is. An `"oidc"` identity is named by its e-mail address, and exists once it has logged in.
   * `"bearer"` and `"devlxd"` ones get their tokens from `lxc auth identity token issue`.
   * @default "tls"
   */
  readonly method?: "tls" | "oidc" | "bearer" | "devlxd";
  /**
   * The certificate of a `"tls"` identity, as PEM text.
   * @default none
   */
  readonly certificate?: string;
  /**
   * The groups that it is in.
   * @default none
   */
  readonly groups?: readonly Ref<"auth-group">[];
}

const BEARER_TYPES = { bearer: "Client token bearer", devlxd: "DevLXD token bearer" } as const;

const KIND = defineKind({
  kind: "auth-identity",
  scope: "server",
  without: ["config", "description"],
  props: {
    method: z.enum(["tls", "oidc", "bearer", "devlxd"]),
    certificate: fixedText,
    groups: z.array(reference("auth-group")),
  },
});

/** A client whose permissions come from its groups. LXD only. */
export class AuthIdentity extends Resource<AuthIdentityProps> {
  declare readonly kind: "auth-identity";

  constructor(scope: Construct, id: string, props: AuthIdentityProps) {
    super(scope, id, props, KIND);
  }

  protected render(draft: Draft, { method = "tls", certificate, groups = [] }: AuthIdentityProps): void {
    if ((method === "tls") !== (certificate !== undefined)) {
      draft.error("certificate", 'An identity needs a certificate if its method is "tls", and takes none otherwise.');
    } else if (certificate) draft.spec.tls_certificate = parseCertificate(draft, certificate)?.toString();
    const isBearer = method === "bearer" || method === "devlxd";
    // The server keeps one list of identities for each method.
    draft.parent = isBearer ? "bearer" : method;
    draft.spec.type = isBearer ? BEARER_TYPES[method] : undefined;
    draft.spec.groups = nameSet(draft, "auth-group", groups, "groups");
  }
}
