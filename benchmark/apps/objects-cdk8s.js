import { ApiObject, App, Chart } from "cdk8s";

const app = new App();
const chart = new Chart(app, "bench");
for (let index = 0; index < Number(process.env.COUNT); index++) {
  new ApiObject(chart, `c${index}`, { apiVersion: "v1", kind: "ConfigMap", data: { a: "1", b: `${index}` } });
}
app.synth();
console.log(process.resourceUsage().maxRSS);
