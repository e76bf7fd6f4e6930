// A widget that is worked sends an order. Otherwise it shows the run's value, so that all pages agree.
const HELD_MS = 1000;  // after a touch, in which the run does not move a widget
const ORDER_MS = 100;  // between the orders of a slider that is being dragged
let pending = {}, sent = 0, following = false, pressed = false;
for (const [event, down] of [["pointerdown", true], ["pointerup", false], ["pointercancel", false]])
  addEventListener(event, () => (pressed = down), true);

JSON.parse(controls).forEach(({ name, form, labels }, index) => {
  const widget = widgets[index], attribute = form === "toggle" || form === "checks" ? "active" : "value";
  const places = () => [widget[attribute]].flat().map((place) => Math.round(place)).sort((a, b) => a - b);
  let touched = -HELD_MS;

  widget.properties[attribute].change.connect(() => {
    if (form === "toggle") widget.label = labels[+widget.active];
    if (!following) [pending[name], touched] = [places(), performance.now()];
  });

  beat.properties.tags.change.connect(() => {
    const value = JSON.parse(beat.tags[6])[name];
    if (!value || pressed || performance.now() - touched < HELD_MS || `${value}` === `${places()}`) return;
    following = true;
    widget[attribute] = { toggle: value[0] === 1, slider: value[0] }[form] ?? value;
    following = false;
  });
});

setInterval(() => {
  if (Object.keys(pending).length) [orders.tags, pending] = [[++sent, JSON.stringify(pending)], {}];
}, ORDER_MS);
