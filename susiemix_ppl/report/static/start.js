// Unpack the page's data, and draw the figures and tables that the page has places for.

addEventListener("DOMContentLoaded", async () => {
  const text = atob(document.getElementById("data").textContent);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = await new Response(unpacked).json();

  const figures = {
    locus: locusFigure,
    sharing: sharingFigure,
    traits: traitsFigure,
    comparison: comparisonFigure,
    enrichment: enrichmentFigure,
  };
  for (const place of document.querySelectorAll("[data-figure]")) {
    drawFigure(place, figures[place.dataset.figure](data));
  }
  const places = [...document.querySelectorAll("[data-table]")];
  await Promise.all(places.map((place) => drawTable(place, data[place.id])));
  document.getElementById("waiting").remove();
});
