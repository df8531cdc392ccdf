-- Each kernel's share of a steady step's kernel time, which is what its finding gives.
SELECT kernel_name, share_pct AS steady_share_pct
FROM _kernel_shares($run, NULL)
WHERE is_steady
