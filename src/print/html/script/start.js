// Shows the controls that need a script, and goes to the address.

all(".switches, .bar, nav input").forEach((control) => (control.hidden = false));
root.classList.add("scripted");
// A function too large to be written as markup may be the only one.
if (!one(".symbol ~ .symbol[open]")) one(".symbol ~ .symbol")?.setAttribute("open", "");
if (ownsAddress) {
  addEventListener("popstate", showAddress);
  main.focus();
  void showAddress();
}
