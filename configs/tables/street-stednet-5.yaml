title: St-EDNet's Table V on streets
columns: [psnr_sequence, ssim_sequence, epe, parameters]
rows:
  - {label: Ex.1 (w/o DispNet), config: small-scale/stednet-street, overrides: [model.dispnet=false]}
  - {label: Ex.2 (all), config: small-scale/stednet-street}
