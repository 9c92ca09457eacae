import type { Construct } from "constructs";
import * as z from "zod/mini";
import { CATALOG } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import type { Ref } from "../reference.js";
import type { ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";
import { parseCertificate } from "./trusted-certificate.js";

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

const KIND = defineKind(CATALOG["auth-identity"], {
  without: ["config", "description"],
  props: { method: z.enum(["tls", "oidc", "bearer", "devlxd"]) },
});

/**
 * A client whose permissions come from its groups. LXD only.
 * @example
 * new AuthIdentity(stack, "ada", { name: "ada@example.com", method: "oidc", groups: ["admins"] });
 */
export class AuthIdentity extends Resource<AuthIdentityProps> {
  static override readonly is = kindTest<AuthIdentity>(KIND);

  declare readonly kind: "auth-identity";

  constructor(scope: Construct, id: string, props: AuthIdentityProps) {
    super(scope, id, props, KIND);
  }

  protected override render(
    builder: ResourceBuilder,
    { method = "tls", certificate, groups = [] }: AuthIdentityProps,
  ): void {
    const fitsMethod = (method === "tls") === (certificate !== undefined);
    if (!fitsMethod) {
      builder.error("certificate", 'An identity needs a certificate if its method is "tls", and takes none otherwise.');
    }
    const parsed = fitsMethod && certificate ? parseCertificate(builder, certificate) : undefined;
    super.render(builder, { groups, certificate: parsed?.toString() });
    const isBearer = method === "bearer" || method === "devlxd";
    // The server keeps one list of identities for each method.
    builder.parent = isBearer ? "bearer" : method;
    builder.spec.type = isBearer ? BEARER_TYPES[method] : undefined;
  }
}
