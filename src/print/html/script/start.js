// Shows the controls that need a script, and goes to the address.

all(".switches, nav input").forEach((control) => (control.hidden = false));
root.classList.add("scripted");
// A function too large to be written as markup may be the only one.
const first = one(".symbol:has(> .packed)");
if (first && !one(".symbol[open] .flow")) first.setAttribute("open", "");
if (ownsAddress) {
  addEventListener("popstate", showAddress);
  main.focus();
  void showAddress();
}
