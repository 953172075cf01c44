program hello
  use omp_lib
  implicit none
  !$omp parallel
  print '(a, i0)', 'rank 0 thread ', omp_get_thread_num()
  !$omp end parallel
end program
