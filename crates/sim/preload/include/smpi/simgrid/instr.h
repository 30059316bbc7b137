/* For `mpicc --smpi`. Categories only label a Paje trace, which Tutti does not write. */
#ifndef TUTTI_SMPI_INSTR_H
#define TUTTI_SMPI_INSTR_H

static inline void TRACE_smpi_set_category(const char *category) { (void)category; }

#endif
