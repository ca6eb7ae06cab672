// From the filters' controls to an address. Each control changes only its own part of it.

const field = (id) => document.getElementById(id);
const isEdited = (input) => input.value !== input.defaultValue;

export function shownQuery() {
  return new URL(field("filters").dataset.address, location).searchParams;
}

// A date with no time is that whole day, at either end.
function typedTime(name) {
  const day = field(name).value;
  const time = field(`${name}-time`).value;
  if (!day || time) return day && `${day}T${time}`;
  return name === "since" ? day : new Date(Date.parse(day) + 86_400_000).toISOString().slice(0, 10);
}

export function addressAfter(control) {
  const query = shownQuery();
  const set = (name, value) => (value ? query.set(name, value) : query.delete(name));
  query.delete("page");
  set("text", field("text").value.trim());
  if (control) set(control.name, control.value);
  const isCustom = field("range").value === "custom";
  for (const name of ["since", "until"]) {
    const edited = control?.id === "range" || isEdited(field(name)) || isEdited(field(`${name}-time`));
    if (!isCustom || edited) set(name, isCustom && typedTime(name));
  }
  if (isCustom) query.set("range", "custom");
  return `/?${query}`;
}
