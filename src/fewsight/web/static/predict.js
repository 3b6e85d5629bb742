import { $, call, el, percent } from "./common.js";

async function predict(file, text) {
  const body = new FormData();
  if (file) body.append("image", file);
  if (text) body.append("text", text);
  const footer = el("footer", {}, "…");
  const picture = file && el("img", { src: URL.createObjectURL(file), alt: "" });
  $("results").prepend(el("div", { className: "card" }, picture, el("p", {}, text || file.name), footer));
  try {
    const answer = await call("/predict", { method: "POST", body });
    footer.replaceChildren(el("b", {}, String(answer.prediction)), ` ${percent(answer.confidence)}`);
    if (answer.unfamiliar) footer.append(el("div", { className: "odd" }, "Unlike any example"));
  } catch (error) {
    footer.replaceChildren(el("span", { className: "odd" }, error.message));
  }
}

async function predictAll(files) {
  const text = $("text").value.trim();
  $("text").value = "";
  for (const file of files) await predict(file, text);
}

$("files").onchange = ({ target }) => {
  predictAll([...target.files]);
  target.value = "";
};
$("form").onsubmit = (event) => {
  event.preventDefault();
  if ($("text").value.trim()) predictAll([null]);
};
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    $("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") predictAll([...event.dataTransfer.files]);
  });
}

call("/model").then(
  ({ classes }) => {
    const more = classes.length > 12 ? ` and ${classes.length - 12} more` : "";
    $("about").textContent = `This model knows ${classes.slice(0, 12).join(", ")}${more}.`;
  },
  (error) => ($("message").textContent = error.message),
);
