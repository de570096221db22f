# R's site profile. Without it, a script's plots would go to Rplots.pdf, which a model cannot see.
options(device = function(...) {
  taken <- list.files("/data", "^figure-[0-9]+[.]png$")
  last <- max(0, as.numeric(gsub("[^0-9]", "", taken)))
  # The device numbers its pages from 1. Links in /tmp give them the next unused numbers in the workspace.
  pages <- tempfile("figures")
  dir.create(pages)
  file.symlink(sprintf("/data/figure-%.0f.png", last + 1:20), file.path(pages, 1:20))
  grDevices::png(file.path(pages, "%d"), width = 800, height = 600, res = 100)
})
