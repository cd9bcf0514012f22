# CMTA-5 on EVRB (Table 3). data.evrb holds the folder and key names.
base: gopro.yaml
data:
  name: evrb
